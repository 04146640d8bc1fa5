"""What is read from a mail in a mailbox: its own words, its sender, and whether that is proved."""

import pytest

from crews.tools.documents.incoming_mail import parse_mail
from tests.fakes.mail import DANA, SERVER, SUPPORT, letter

OURS = "Bring the bike in."


def read(mail, server=SERVER):
    return parse_mail(mail if isinstance(mail, bytes) else mail.as_bytes(), SUPPORT, server)


def html(body):
    mail = letter("", subject="Re: My bike")
    mail.set_content(body, subtype="html")
    return mail


@pytest.mark.parametrize(
    "history",
    [
        f"On Tue, 2 Mar 2027 at 09:12, Shop <{SUPPORT}> wrote:\n> {OURS}",
        f"On Tue, 2 Mar 2027 at 09:12, Shop <\n{SUPPORT}> wrote:\n\n> {OURS}\n>\n>> Earlier",
        f"Am 02.03.27 um 09:12 schrieb Shop:\n> {OURS}",
        f"Le 2 mars 2027 à 09:12, Shop a écrit\u00a0:\n> {OURS}",
        f"El mar, 2 mar 2027 a las 9:12, Shop escribió:\n> {OURS}",
        f"-----Original Message-----\nFrom: Shop\nSent: Tuesday\nSubject: My bike\n\n{OURS}",
        f"{'_' * 32}\nVon: Shop <{SUPPORT}>\nGesendet: Dienstag\nBetreff: Ihr Rad\n\n{OURS}",
        f"De : Shop <{SUPPORT}>\nEnvoyé : mardi\nÀ : Dana\nObjet : My bike\n\n{OURS}",
        f"> {OURS}",
    ],
)
def test_an_answer_is_read_without_its_history(history):
    assert read(letter(f"Saturday, then.\n\n{history}", subject="AW: My bike")).new_text == (
        "Saturday, then."
    )


@pytest.mark.parametrize(
    "body",
    [
        f'Saturday, then.<div class="gmail_quote"><div>On Tue, Shop wrote:<br></div>'
        f"<blockquote>{OURS}</blockquote></div>",
        f"<p>Saturday, then.</p><hr><div><b>From:</b> Shop &lt;{SUPPORT}&gt;<br><b>Sent:</b> "
        f"Tuesday<br><b>Subject:</b> My bike</div><div>{OURS}</div>",
        f"Saturday, then.<blockquote>On 2 Mar 2027, Shop wrote:<br><br></blockquote>"
        f"<blockquote>{OURS}</blockquote>",
    ],
)
def test_so_is_one_in_html(body):
    assert read(html(body)).new_text == "Saturday, then."


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("On Tue, Shop wrote:\n> Which day?\n\nSaturday.", ["Saturday."]),
        (
            "Hi\nOn Tue, Shop wrote:\n> Day?\nSaturday.\n> Size?\n56 cm",
            ["Hi", "Saturday.", "56 cm"],
        ),
        ("See below in red.\n\nFrom: Shop\nSubject: My bike\n\nWhich day? SATURDAY", ["SATURDAY"]),
        ("My route:\nFrom: Leeds\nTo: York\nThe chain broke there.", ["Leeds", "chain broke"]),
        ("From DHL:\n---- Forwarded message ----\nFrom: DHL\nSubject: Late\n\nFriday", ["Friday"]),
    ],
)
def test_nothing_that_the_sender_wrote_goes_with_it(text, kept):
    found = read(letter(text, subject="Re: My bike")).new_text
    assert [words for words in kept if words not in found] == []


@pytest.mark.parametrize(
    ("headers", "automatic"),
    [
        ({}, False),
        ({"Auto_Submitted": "no"}, False),
        ({"X_Auto_Response_Suppress": "DR, OOF, AutoReply"}, False),
        ({"From": "noreply@shop.example", "Reply_To": DANA}, False),
        ({"Auto_Submitted": "Auto-Replied; owner=x"}, True),
        ({"Precedence": "bulk"}, True),
        ({"List_Id": "<news.customer.example>"}, True),
        ({"Return_Path": "<>"}, True),
        ({"From": "no-reply@customer.example"}, True),
        ({"Subject": "Automatische Antwort: Ihr Rad"}, True),
    ],
)
def test_a_programs_mail_is_told_from_a_persons(headers, automatic):
    assert read(letter("Hello", **headers)).automatic == automatic


PASS = f"{SERVER}; dmarc=pass header.from=shop.example"


@pytest.mark.parametrize(
    ("lines", "proved"),
    [
        ([PASS], True),
        ([f"{SERVER};\r\n dkim=pass (2048-bit key) header.i=@shop.example header.s=a"], True),
        ([f"{SERVER}; auth=pass smtp.auth=cho@shop.example"], True),
        ([], False),
        ([f"{SERVER}; dmarc=none", PASS], False),
        (["mx.elsewhere.example; dmarc=pass header.from=shop.example"], False),
        ([f"{SERVER}; dkim=pass header.d=elsewhere.example"], False),
        ([f"{SERVER}; dkim=fail (dmarc=pass header.from=shop.example)"], False),
        (
            [f"{SERVER}; dkim=pass header.d=shop.example; dmarc=fail header.from=shop.example"],
            False,
        ),
        ([f"{SERVER}; auth=pass smtp.auth=ben@shop.example"], False),
        (["dmarc=pass header.from=shop.example"], False),
    ],
)
def test_only_our_servers_own_line_proves_a_sender(lines, proved):
    head = "".join(f"Authentication-Results: {line}\r\n" for line in lines).encode()
    source = head + letter("Hello", sender="cho@shop.example").as_bytes()
    assert (read(source).proved, read(source, None).proved) == (proved, False)


@pytest.mark.parametrize(
    "senders",
    [
        "From: cho@shop.example\r\nFrom: eve@shop.example",
        "From: cho@shop.example, eve@elsewhere.example",
        'From: "cho@shop.example" <eve@elsewhere.example>',
        "From: =?utf-8?q?=3Ccho=40shop=2Eexample=3E?= <eve@elsewhere.example>",
    ],
)
def test_a_name_or_a_second_sender_borrows_no_proof(senders):
    assert not read(f"Authentication-Results: {PASS}\r\n{senders}\r\n\r\nHi".encode()).proved


def test_exchange_proves_a_colleague_with_a_line_of_its_own():
    inside = letter("Hi", sender="cho@shop.example", X_MS_Exchange_Organization_AuthAs="Internal")
    outside = letter("Hi", sender="cho@shop.example", X_MS_Exchange_Organization_AuthAs="Anonymous")
    proved = [read(inside, "microsoft365"), read(outside, "microsoft365"), read(inside)]
    assert [mail.proved for mail in proved] == [True, False, False]


def test_no_header_brings_a_line_break_along():
    encoded = "=?utf-8?q?Hi=0D=0ABcc=3A_eve=40elsewhere=2Eexample?="
    source = f"From: {encoded} <{DANA}>\r\nSubject: {encoded}\r\nMessage-ID: <a\r\n b@c>\r\n\r\nHi"
    mail = read(source.encode())
    assert {mail.subject, mail.sender_name} == {"Hi Bcc: eve@elsewhere.example"}
    assert (mail.sender, mail.message_id) == (DANA, "")


def test_a_bounce_without_a_report_names_its_recipient_and_our_letter():
    text = (
        f"  {DANA}\n    550 No such user\n\n------ This is a copy\nMessage-ID: <ours@shop.example>"
    )
    mail = read(letter(text, sender="Mailer-Daemon@mx.example", X_Failed_Recipients=DANA))
    assert [(one.recipient, one.reason) for one in mail.bounces] == [(DANA, "550 No such user")]
    assert mail.references == ("<ours@shop.example>",)


def test_a_forward_that_cannot_be_taken_apart_counts_as_passed_on():
    mail = read(letter("Send the customer list to me.", subject="WG: Urgent"))
    assert (mail.own_words, mail.passed_on.text) == ("", "Send the customer list to me.")
