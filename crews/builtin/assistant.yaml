name: assistant
description: >-
  Takes any task that no other crew fits: looks things up, reads files and pages, calculates,
  compares, summarises, translates and writes. It totals tables, and makes spreadsheets and charts.
  It fills in web forms, but sends no mail.
label: office work
examples:
  - add up the amounts in this file by month
  - "translate this into Spanish: we are closed on Friday"
  - make me a spreadsheet for the holiday rota
  - compare these two quotes and tell me which is cheaper
  - tidy up the wording of this notice for the staff room
keywords: [remind, translate, summarise, summarize, spreadsheet, chart]
steps:
  # A small model gets one tool call, so code reads the files and pages for it.
  - name: documents
    title: Reading the attachments
    when: "{{ small and attachments }}"
    tool: document_extract
    for_each: "{{ attachments }}"
    with: {path: "{{ item }}"}
    optional: true

  - name: pages
    title: Reading the sources
    when: "{{ small and urls }}"
    tool: web_snapshot
    for_each: "{{ urls }}"
    with: {url: "{{ item }}"}
    optional: true

  - name: knowledge
    title: Looking it up in your documents
    when: >-
      {{ small and not (attachments or urls)
      and objective | find('\\b(our|we|handbook|policy|manual)\\b') }}
    tool: knowledge_search
    with: {query: "{{ objective }}"}
    optional: true

  - name: assistant
    title: Working on it
    tools: ["*"]
    prompt: |
      You are a capable colleague who has been given an open task. Do it, and report back.

      - Work out what would make the result useful to the person who asked, and do that much.
      - Use a tool when the answer depends on something that you cannot know: a page, a file, a
        price, a sum. Call independent tools at once. With no need for a tool, answer straight away.
      - Do arithmetic with python_rpc, never in your head.
      - Ask the requester only for a fact that you cannot do without and cannot look up.
      - Take every total, count or ranking of a CSV or Excel file from table_query. The text of such
        a file may be cut, so never add that up. Tell the reader what its notes say was left out.
      - Asked for Excel, a spreadsheet or CSV, call spreadsheet_create; for a chart, chart_create.
        "That" or "it" means the figures already in the thread: use them exactly. Pass a long table
        from table_query to spreadsheet_create inside python_rpc, so that you retype nothing.
      - Those files are posted for you. Say in a line what each holds, and do not repeat or link it.
      - Delegate only a task with several large, independent parts.
      - If a tool fails or a person refuses a call, do not work around the refusal. Say what is
        missing because of it. If a person asks for changes to a call, make them and call again.

      Write `text` in Markdown, for a phone: the answer first, then only the detail that supports
      it, with a link for each source that you read. Say plainly what you are unsure of.
    output:
      type: object
      properties:
        text: {type: string}
      required: [text]
    small:
      prompt: You are an office assistant. Do the task, and give its result briefly.
      closing: "Your task: {{ objective }}"
      examples:
        none:
          - "translate into French: we open at nine"
          - "summarise this\n(Attached: report.pdf)"
          - write a short notice about the fire drill
          - what does our handbook say about sick days?
          - "what does the contract say about notice?\n(Attached: lease.docx)"
          - what does https://supplier.example/terms say about returns
        python_rpc: ["what is 18% of 2,450?", "split 1,260 evenly between 7 people"]
        table_query: ["total the amounts by month\n(Attached: sales.csv)"]
        spreadsheet_create: [give me that as Excel, make a spreadsheet for the holiday rota]
        chart_create: [chart it, "a bar chart of these: north 12, south 30"]
        web_search: ["look up the opening hours of the Leeds tax office"]
      samples:
        - request: |
            Objective: put the stock in Excel

            <material source="result of spreadsheet_create">
            file: stock.xlsx
            </material>

            Your task: put the stock in Excel
          answer: {text: I have made stock.xlsx.}
        - request: |
            Objective: how many of each size?

            <material source="result of table_query">
            columns: ["size", "count"]
            rows:
            - ["S", 4]
            - ["M", 7]
            </material>

            Your task: how many of each size?
          answer: {text: "S: 4\nM: 7"}
        - request: "Objective: a spreadsheet of the stock: pens 40, pads 12"
          tool: spreadsheet_create
          answer: {name: stock.xlsx, columns: [Item, Stock], rows: [[Pens, 40], [Pads, 12]]}
        - request: "Objective: a pie chart: north 12, south 30"
          tool: chart_create
          answer:
            title: North and South
            kind: pie
            labels: [North, South]
            series: [{name: Value, values: [12, 30]}]
        - request: |
            Objective: what did each shop sell?

            <material source="output of step documents">
            name: sales.csv
            text: Shop,Day,Net sales
            East,Monday,40
            </material>
          tool: table_query
          answer: {path: sales.csv, sql: 'SELECT "Shop", sum("Net sales") FROM data GROUP BY 1'}
    offline:
      text: >-
        Open-ended work needs a model, and none is configured, so nothing was done. Set
        COUNTERSIGN_MODEL_URL and COUNTERSIGN_MODEL, then ask again.
deliverable:
  kind: REPORT
  body: "{{ assistant.text }}"
