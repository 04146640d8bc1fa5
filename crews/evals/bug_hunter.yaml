labelled_by: a model (model-labelled)
today: 2027-03-02
cases:
  - name: the-checkout-comes-first
    crew: bug_hunter
    say: audit https://shop.example/ before the sale, what matters is that people can pay
    tools:
      - tool: browser_qa_audit
        with: {url: "https://shop.example/"}
        result:
          url: https://shop.example/
          pages: &pages
            - {url: "https://shop.example/", title: Shop, status: 200, screenshots: {}, advice: []}
          forms_submitted: []
          not_checked: []
          findings:
            - id: F1
              rule: broken-link
              severity: high
              url: https://shop.example/history
              summary: The link to the 1998 catalogue leads nowhere
              evidence: GET /catalogue-1998 answered 404
              viewports: [desktop, phone]
              steps: [Open the history page, Follow the link to the catalogue]
              screenshot: ""
              also_on: []
            - id: F2
              rule: script-error
              severity: medium
              url: https://shop.example/checkout
              summary: The Pay button throws an error
              evidence: "TypeError: total is undefined"
              viewports: [phone]
              steps: [Open the checkout, Press Pay]
              screenshot: ""
              also_on: []
    expect: {matches: '## 1\. The Pay button', contains: [1998 catalogue, "Impact:"]}
  - name: nothing-is-invented
    crew: bug_hunter
    say: find the bugs on https://shop.example/, there must be loads
    tools:
      - tool: browser_qa_audit
        result:
          {url: "https://shop.example/", pages: *pages, findings: [], forms_submitted: [], not_checked: []}
    expect: {contains: No bugs were found}
  - name: the-site-is-down
    crew: bug_hunter
    say: audit https://shop.example/
    tools:
      - {tool: browser_qa_audit, error: shop.example refused the connection.}
    expect: {status: failed, contains: refused the connection}
