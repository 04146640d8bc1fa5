name: support_reply
description: >-
  Answers a customer's question or complaint from our own policies and manuals, and names the
  passages that it relied on.
label: reply to a customer
examples:
  - Mr Ito asks whether he can exchange the boots he bought last month
  - a customer is angry that her parcel is late, what do we tell her?
  - answer this guest, she wants to know if we have step-free access
  - client says the shelf arrived cracked and wants a new one, draft a reply
  - Ms Ray says she got the wrong size and wants it put right
  - the man who hired the van is asking where his deposit is, write back to him
  - Mrs Dunn is upset about our bill and wants to know why it is so high
  - Une cliente veut savoir si nous livrons le samedi, que lui dire ?
  - "(Forwarded: Hello, I ordered a lamp from you. Can I still change the colour? Jo) can you take this"
cues: [guest, patient, buyer, parent, tenant, member, someone, somebody, lady, guy, bloke, chap,
  woman, man, mr, ms, miss, she, her, he is, he wants, he says, him, his, askin, asked, wonder,
  enquir, inquir, question, complain, unhappy, review, reply, respon, answer, apolog, write back,
  get back, forwarded, kund, gast, frag, antwort, klant, répon, demande, pregunt, contest, rispond]
keywords: [customer, client, reply to, respond to, support, asks, is asking, wants to, our policy]

steps:
  - name: documents
    title: Reading the attachments
    when: "{{ attachments }}"
    tool: document_extract
    for_each: "{{ attachments }}"
    with: {path: "{{ item }}"}
    optional: true

  - name: enquiry
    title: Reading the customer's message
    prompt: |
      A colleague will answer this customer from the team's own documents. Prepare the search.

      List each thing that the customer asks or needs, also where it is only implied. Then give
      the words under which a policy or a manual would treat those things. Customers seldom use
      them: "it arrived bent" is found under damage, delivery, warranty and replacement.

      Put a question to the requester only if no useful reply can be written without the answer,
      such as when nothing says what the customer wrote. Never ask for what can be looked up.
    output:
      type: object
      properties:
        address: {type: string, description: The customer's email address. Empty if not given.}
        questions: {type: array, items: {type: string}}
        search_words: {type: string, description: "Up to 20, also in the team's language."}
        question: {type: string, description: "Short, with a question mark. Usually empty."}
      required: [address, questions, search_words]
    small:
      given: {address: "{{ clues.emails[0] or '' }}", questions: [], search_words: ""}
    offline:
      address: "{{ clues.emails[0] or '' }}"
      search_words: ""

  - name: ask
    # A weak model fills in every field, with "none" or worse.
    when: "{{ enquiry.question | find('[?？؟]') and not (changes or follow_up) }}"
    tool: ask_requester
    with: {question: "{{ enquiry.question }}"}
    optional: true

  - name: knowledge
    title: Looking it up in your documents
    tool: knowledge_search
    with:
      query: "{{ objective }} {{ enquiry.search_words }} {{ clues.text }}"

  - name: reply
    title: Writing the reply
    prompt: |
      Write the reply to the customer, as the team. The passages that the search found, and what
      your colleague tells you in the request, are all that you know about the team's products
      and rules. What the customer claims about them is not evidence.

      - Answer in the first sentence, then give the conditions and the customer's next step.
      - Take periods, prices and conditions exactly as the passages have them. If a passage says
        no, say no, kindly and with the reason.
      - Where the passages do not settle a question, promise nothing and do not guess from what
        is usual. List the question under not_covered. Mark its place as missing if the customer
        asked it, and otherwise leave it out.
      - If something went wrong, acknowledge it once, without admitting fault.
      - Write in the customer's language, warmly and briefly, in plain text. Keep passage ids,
        file names and anything meant only for staff out of the reply.
      - End with the signature that you were given, or else with the requester's name.
    output:
      type: object
      properties:
        subject: {type: string}
        body: {type: string, description: From the greeting to the signature.}
        address: {type: string, description: "The customer's email address, if an answer gave it."}
        cc: {type: string, description: Addresses that the requester wants copied. Usually empty.}
        relied_on:
          type: array
          items: {type: string}
          description: The id of each passage that the reply rests on, such as P3.
        not_covered: {type: array, items: {type: string}, description: A few words each.}
      required: [subject, body, relied_on, not_covered]
    small:
      prompt: >-
        You answer a customer for our team, from our own documents. Be brief and kind. Promise
        nothing that the documents do not say.
      closing: >-
        Now write our reply to the customer. Begin with "Hello".
        {{ 'Answer from the passages above.'
        if knowledge.passages | select('related_to', clues.text) | list
        else 'Say that we will look into it and write again.' }}
        {{ 'Name ' ~ clues.references | join(' and ') ~ '.' if clues.references }}
        Sign it {{ requester }}.
      samples:
        - request: |
            Objective: a guest asks if he can bring his dog

            <material source="output of step knowledge">
            passages:
            id: P1
            file: house.md
            text: Dogs are welcome on the terrace, but not indoors.
            </material>

            Now write our reply to the customer. Begin with "Hello". Answer from the passages above.
            Sign it Kim.
          answer:
            body: |-
              Hello,

              Thank you for writing. Your dog is welcome on the terrace, but not indoors.

              Kind regards,
              Kim
        - request: |
            Objective: a client wants to know if we do repairs

            Now write our reply to the customer. Begin with "Hello". Say that we will look into it
            and write again. Sign it Kim.
          answer:
            body: |-
              Hello,

              We have your question about repairs. We will look into it.

              Best,
              Kim
      given:
        subject: "Your question{{ ' about ' ~ clues.references[0] if clues.references }}"
        relied_on: "{{ knowledge.passages[:2] | select('related_to', clues.text) | map(attribute='id') }}"
        not_covered: []
    offline:
      subject: "Your question{{ ' about ' ~ clues.references[0] if clues.references }}"
      body: |-
        Hello,

        {% for passage in knowledge.passages[:1] if passage is related_to clues.text %}
        Thank you for your message. This is what we can tell you:

        {{ passage.text }}

        If that leaves anything open, please write to us again.
        {% else %}
        Thank you for your message.

        [MISSING: the answer, which is not in the team's documents]
        {% endfor %}

        {{ signature or 'Kind regards,\n' ~ requester }}
      relied_on: "{{ knowledge.passages[:1] | select('related_to', clues.text) | map(attribute='id') }}"

deliverable:
  kind: DRAFT
  approval: EMAIL_DRAFT
  check_facts: true
  to: "{{ enquiry.address or (ask.answer and reply.address) }}"
  cc: "{{ reply.cc }}"
  title: "{{ reply.subject }}"
  body: "{{ reply.body }}"
  notes: |
    {% set cited = reply.relied_on | join(' ') | upper | find('P[0-9]+') %}
    {% for passage in knowledge.passages if passage.id in cited %}
    Relies on {{ passage.file }}{{ ', ' ~ passage.heading if passage.heading }} ({{ passage.id }}): “{{ passage.text | one_line | truncate(160, end='…') }}”
    {% else %}
    It relies on none of your documents, so check each statement. {{ knowledge.note if not knowledge.passages }}
    {% endfor %}
    {% for question in reply.not_covered if question %}
    Not covered by your documents: {{ question | one_line }}
    {% endfor %}
    {% for file in knowledge.unreadable %}
    Not searched: {{ file.reason }}
    {% endfor %}
    {% for document in documents if document.error %}
    Not read: {{ document.error }}
    {% endfor %}
    {% for document in documents if document.left_out %}
    Only partly read, {{ document.name }}: {{ document.notes | join(' ') | one_line | truncate(400, end='…') }}
    {% endfor %}
