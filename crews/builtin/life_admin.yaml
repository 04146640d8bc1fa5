name: life_admin
description: >-
  Writes our letter or email to a company, landlord or authority: a refund, complaint,
  cancellation, dispute or request. Reads attached bills and keeps track of the deadline.
label: letter to a company
examples:
  - the phone company billed us for a line we gave up, account 88213. get the money back
  - write to the landlord, the heating has been off since monday
  - we want out of the copier lease, contract L-5520
  - object to the council's waste fine, ref 7719, the bins weren't ours
  - the garage left a dent in our van, they should pay
  - Schreib der Bank, dass die Gebühr falsch abgebucht wurde
keywords: [refund, charged, overcharged, billed, invoice, cancel, complain, dispute, letter, email,
  landlord, deposit, subscription, insurance, owes, money back, write to]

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

      From the request and any documents, set down who it goes to, what happened and what the
      requester wants done. Copy names, references, amounts and dates exactly. Where a document
      and the request disagree, give both versions and say which comes from where.

      List as missing only what the recipient needs in order to act and cannot look up. An order
      number, for one, lets a shop find the amount and the date for itself.

      Put a question to the requester only if no useful letter can be written without the answer,
      such as when nothing says what it is about or which order is meant. Never ask for an address
      or for what they have answered already. Most requests need no question.

      A deadline is a day by which the requester needs the outcome or has to act. Work out "by
      Friday" from today's date. If no day is named there is no deadline: do not suggest one. If
      the thread has a deadline for the same matter, copy its title exactly as what is wanted.
    output:
      type: object
      properties:
        recipient: {type: string, description: The company or person. Empty if not named.}
        address: {type: string, description: The recipient's email address. Empty if not given.}
        wanted: {type: string, description: "The outcome in a few words, such as: Refund from Acme"}
        known: {type: array, items: {type: string}, description: One fact each.}
        missing: {type: array, items: {type: string}, description: A few words each.}
        deadline: {type: string, description: YYYY-MM-DD. Empty if there is none.}
        question: {type: string, description: "Short, with a question mark. Usually empty."}
      required: [recipient, address, wanted, known, missing, deadline]
    small:
      given:
        recipient: "{{ clues.company }}"
        address: "{{ clues.emails[0] or '' }}"
        wanted: "{{ objective | one_line | truncate(100) }}"
        known: []
        missing: []
        deadline: "{{ clues.due }}"
    offline:
      recipient: "{{ clues.company }}"
      address: "{{ clues.emails[0] or '' }}"
      wanted: |-
        {% set text = request | lower %}
        {% if ('twice' in text or 'double' in text) and ('charg' in text or 'billed' in text) %}
        Refund of a duplicate charge
        {%- elif 'refund' in text or 'money back' in text or 'overcharged' in text %}
        Refund
        {%- elif 'cancel ' in text %}
        Cancellation
        {%- else %}
        Reply
        {%- endif %}
        {{- ' for ' ~ clues.references[0] if clues.references }}
      known: "{{ clues.references + clues.amounts }}"
      deadline: "{{ clues.due }}"

  - name: ask
    # A weak model fills in every field, with "none" or worse.
    when: "{{ facts.question | find('[?？؟]') and not (changes or follow_up) }}"
    tool: ask_requester
    with: {question: "{{ facts.question }}"}
    optional: true

  - name: letter
    title: Writing the letter
    prompt: |
      Write the letter in the requester's voice, ready to send, from the facts that were
      established. A busy clerk should be able to act on it after one reading.

      - The subject names what is wanted, and the reference.
      - The first sentence says what the letter is about. Then come the facts in the order in
        which they happened, then one clear request, with its deadline if there is one.
      - Be courteous and firm. No apology for writing, no anger and no filler. Make no threat and
        cite no law unless the requester asked for that.
      - Keep it under 200 words unless the facts need more. Plain text, no Markdown.
      - Mark each fact that is listed as missing, where it belongs, unless the requester has given
        it since. Do without any other detail that you lack, such as a postal address or the name
        of a clerk.
      - If a postal address is given, begin with it and today's date, above the greeting.
      - Any file of the request can be enclosed. Say so in the letter if it is.
      - End with the signature that you were given, or else with the requester's name.

      For a follow-up, refer to the earlier letter, say if its deadline has passed, and ask
      in fewer words for what the thread shows to be still open. Do not claim that there was no answer unless the request says so.
    output:
      type: object
      properties:
        subject: {type: string}
        body: {type: string, description: "All of it, down to the signature."}
        address: {type: string, description: "The recipient's email address, if an answer gave it."}
        cc: {type: string, description: Addresses that the requester wants copied. Usually empty.}
        deadline: {type: string, description: "YYYY-MM-DD, if an answer named a deadline."}
      required: [subject, body]
    small:
      prompt: >-
        You write business letters for the person who asks. The letter goes from them to the company
        or office that the request is about. It is short, polite and firm.
      closing: >-
        Now write the letter from {{ requester }} to {{ clues.company or 'the other party' }}. Begin
        with "Dear". Say what happened, and what we ask them to do.
        {{ 'Name ' ~ clues.references | join(' and ') ~ '.' if clues.references }}
        {{ 'Ask them to do it by ' ~ clues.due_words ~ '.' if clues.due_words }}
        Sign it {{ requester }}.
      samples:
        - request: |
            Objective: the laundry lost two of our tablecloths, they should replace them

            Now write the letter from Kim to the other party. Begin with "Dear". Say what happened,
            and what we ask them to do. Sign it Kim.
          answer:
            subject: Two lost tablecloths
            body: |-
              Dear Sir or Madam,

              You have lost two of our tablecloths.

              Please replace them, and confirm in writing.

              Kind regards,
              Kim
    offline:
      subject: |-
        {{ 'Follow-up: ' if follow_up }}
        {{- facts.wanted | replace('Cancellation for', 'Cancellation of')
        | replace('Reply for', 'About') | replace('Reply', 'A request') }}
      body: |-
        {% set we, us = ('We', 'us') if request | find('\\b(we|us|our)\\b') else ('I', 'me') %}
        {% set matter = clues.references | join(' and ') %}
        {% set sum = ' of ' ~ clues.amounts[0] if clues.amounts | length == 1 else '' %}
        {% set by = ' by ' ~ clues.due_words if clues.due_words else '' %}
        Dear {{ facts.recipient ~ ' team' if facts.recipient else 'Sir or Madam' }},

        {% if follow_up %}
        {{ we }} wrote to you about {{ matter or '[MISSING: what the first letter was about]' }}. The date given in that letter has passed, and the matter is still open.

        Please tell {{ us }} where it stands and when it will be settled.
        {% elif 'duplicate' in facts.wanted %}
        You have charged {{ us }} twice for {{ matter or '[MISSING: the order or invoice number]' }}. Only one payment was due.

        Please refund the duplicate charge{{ sum }} to the original payment method{{ by }}, and confirm in writing once you have done so. If you need anything from {{ us }} to trace the two payments, please say so straight away.
        {% elif 'Refund' in facts.wanted %}
        {{ we }} would like a refund{{ sum }} for {{ matter or '[MISSING: the order or invoice number]' }}, because [MISSING: the reason].

        Please return the money to the original payment method{{ by }}, and confirm in writing once you have done so.
        {% elif 'Cancellation' in facts.wanted %}
        {{ we }} would like to cancel {{ matter or '[MISSING: what is cancelled, and its number]' }} at the earliest possible date.

        Please confirm the cancellation in writing{{ by }}, with the date on which it takes effect.
        {% else %}
        {{ we }} would like your help with the following:

        {{ objective }}

        Please reply in writing{{ by }}.
        {% endif %}

        {{ signature or 'Kind regards,\n' ~ requester }}

  - name: review
    title: Checking it against the request
    prompt: |
      You are the last reader before the letter goes for signature. Check it against the request,
      any answers and the documents themselves, not against the summary of the facts.

      1. Is every name, reference, amount and date in a source, or rightly worked out from one?
         Remove one that is not, or mark it as missing if the letter cannot do without it.
      2. Does it ask for all that the requester wants, and admit or promise nothing more?
      3. Is every note on an earlier draft carried out?

      Return the whole letter, corrected where it fails and otherwise word for word as it was.
      Add a note only for something that the signer should know and cannot see in the letter,
      such as a document that contradicts the request. Most letters need none.
    output:
      type: object
      properties:
        subject: {type: string}
        body: {type: string}
        enclosures:
          type: array
          items: {type: string}
          description: Names of the attached files that the letter says it encloses.
        notes: {type: array, items: {type: string}, description: One sentence each.}
      required: [subject, body]
    small:
      given: {subject: "{{ letter.subject }}", body: "{{ letter.body }}"}
    offline:
      subject: "{{ letter.subject }}"
      body: "{{ letter.body }}"
      notes:
        - "{{ 'Without a model, nothing is taken from the attachments.' if attachments else '' }}"
        - >-
          {{ 'Without a model, only amounts, references and dates are taken from a note.
          Edit changes the wording.' if changes else '' }}

  - name: deadline
    title: Noting the deadline
    when: "{{ (facts.deadline or (ask.answer and letter.deadline)) and not follow_up }}"
    tool: deadline_create
    with:
      title: "{{ (facts.wanted or objective) | truncate(150) }}"
      due: "{{ facts.deadline or letter.deadline }}"
    optional: true

deliverable:
  kind: DRAFT
  approval: EMAIL_DRAFT
  check_facts: true
  to: "{{ facts.address or (ask.answer and letter.address) }}"
  cc: "{{ letter.cc }}"
  title: "{{ review.subject }}"
  body: "{{ review.body }}"
  files: "{{ review.enclosures }}"
  notes: |
    {% for note in review.notes %}
    {{ note }}
    {% endfor %}
    {% for document in documents if document.error %}
    Not read: {{ document.error }}
    {% endfor %}
    {% for document in documents if document.left_out %}
    Only partly read, {{ document.name }}: {{ document.notes | join(' ') | one_line | truncate(400, end='…') }}
    {% endfor %}
    {% if deadline.error %}
    No reminder is set. {{ deadline.error }}
    {% elif deadline %}
    The deadline is {{ deadline.due | day }}. This thread gets a reminder before then.
    {% endif %}
