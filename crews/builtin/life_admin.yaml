name: life_admin
description: >-
  Writes a letter or email to a company, landlord or authority: refunds, complaints,
  cancellations, disputes, reminders and requests. Reads attached bills and keeps the deadline.
keywords: [refund, charged, overcharged, billed, invoice, cancel, complaint, complain, dispute,
  letter, email, landlord, deposit, subscription, insurance, owes, draft, write]

steps:
  - name: documents
    title: Reading the attachments
    when: "{{ attachments }}"
    tool: document_extract
    for_each: "{{ attachments }}"
    with: {path: "{{ item }}"}
    optional: true

  - name: facts
    title: Establishing the facts
    prompt: |
      You prepare the file for a letter that a colleague will write. Do not write the letter.

      From the request and the documents, set down who it goes to, what happened and what the
      requester wants done. Copy names, references, amounts and dates exactly. Where a document
      and the request disagree, give both and say which says what.

      List as missing only what the recipient needs in order to act and cannot look up from the
      references given. An order number is enough to find an order's amount and date.

      A deadline is a day by which the requester needs the outcome or must act. Work out "by
      Friday" from today's date. If no day is named, there is no deadline: do not suggest one.
    output:
      type: object
      properties:
        recipient: {type: string, description: The company or person. Empty if not named.}
        address: {type: string, description: Their email address. Empty if not given.}
        wanted: {type: string, description: "The outcome in a few words, as in: Refund from Acme"}
        known: {type: array, items: {type: string}, description: One fact each.}
        missing: {type: array, items: {type: string}, description: A few words each.}
        deadline: {type: string, description: YYYY-MM-DD. Empty if there is none.}
      required: [recipient, address, wanted, known, missing, deadline]
    offline:
      recipient: "{{ clues.company }}"
      address: "{{ clues.emails[0] or '' }}"
      wanted: "{{ objective | truncate(80) }}"
      known: "{{ clues.references + clues.amounts }}"
      deadline: "{{ clues.due }}"

  - name: letter
    title: Writing the letter
    prompt: |
      Write the letter as the requester, ready to send.
    output: &letter
      type: object
      properties:
        subject: {type: string}
        body: {type: string}
      required: [subject, body]
    offline:
      subject: "Refund request: {{ clues.references | join(', ') }}"
      body: "{{ objective }}"

deliverable:
  kind: DRAFT
  title: "{{ letter.subject }}"
  body: "{{ letter.body }}"
  approval: EMAIL_DRAFT
