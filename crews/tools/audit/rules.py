"""The audit's own rules, and how what they and axe-core report becomes a fault."""

from collections.abc import Sequence
from typing import NamedTuple

from core.base.codec import Json
from crews.tools.audit.findings import Fault


class Rule(NamedTuple):
    severity: str
    criterion: str
    """Of WCAG 2.2. Empty for a plain bug."""
    summary: str
    step: str
    remedy: str
    yields_to: tuple[str, ...] = ()
    """Rules that say the same, when they report the same element."""


RULES = {
    "broken-image": Rule(
        "high",
        "",
        "An image does not load",
        "Look at {}: no picture is shown.",
        "Put a readable picture at that address.",
    ),
    "missing-handler": Rule(
        "high",
        "",
        "A control calls a function that does not exist",
        "Use {} with the console open: it shows a ReferenceError.",
        "Define the function, or load its script.",
    ),
    "leaked-value": Rule(
        "high",
        "",
        "A programming value or template tag is shown as text",
        "Read the text of {}.",
        "Fill in the value, or handle its absence.",
    ),
    "password-in-url": Rule(
        "high",
        "",
        "A form would put a password into the URL",
        "Inspect {}: it has a password field and its method is GET.",
        "Set the form's method to POST.",
    ),
    "horizontal-overflow": Rule(
        "medium",
        "1.4.10",
        "The page scrolls sideways",
        "Scroll to the right: {} overflows the window.",
        "Let it wrap or shrink, or scroll in a box of its own.",
    ),
    "garbled-text": Rule(
        "medium",
        "",
        "Text is shown in the wrong encoding",
        "Read the text of {}.",
        "Store and serve the text as UTF-8.",
    ),
    "broken-contact-link": Rule(
        "medium",
        "",
        "An email or phone link has no valid address",
        "Click {} and look at the address.",
        "Write the whole address or number into the link.",
    ),
    "duplicate-id": Rule(
        "low",
        "",
        "Several elements share one id",
        "Search the page's elements for {}.",
        "Give each element an id of its own.",
    ),
    "alt-is-filename": Rule(
        "low",
        "1.1.1",
        "An image's alt text is a file name",
        "Read the alt text of {}.",
        'Say what the image shows, or write alt="" if it only decorates.',
    ),
    "vague-alt-text": Rule(
        "low",
        "1.1.1",
        "An image's alt text describes nothing",
        "Read the alt text of {}.",
        'Say what the image shows, or write alt="" if it only decorates.',
    ),
    "described-spacer": Rule(
        "low",
        "1.1.1",
        "An invisible spacer image is read aloud",
        "Read the alt text of {}.",
        'Write alt="", or make the space with CSS.',
    ),
    "titled-decoration": Rule(
        "low",
        "1.1.1",
        "An image is marked as decoration and has a title",
        "Inspect {}: its alt text is empty, and its title is not.",
        "Move the title into the alt text, or remove it.",
        ("presentation-role-conflict",),
    ),
    "placeholder-title": Rule(
        "low",
        "2.4.2",
        "The page's title is an editor's default",
        "Read the browser tab, which shows {}.",
        "Name the page's topic in its title.",
    ),
    "vague-frame-title": Rule(
        "low",
        "4.1.2",
        "A frame's title does not say what it holds",
        "Read the title of {}.",
        "Name the frame's content in its title.",
    ),
    "vague-link-text": Rule(
        "low",
        "2.4.9",
        "A link's text does not say where it leads",
        "Read {} by itself, as a screen reader's list of links shows it.",
        "Name the destination in the link's text.",
    ),
    "symbol-as-name": Rule(
        "low",
        "1.1.1",
        "A control's only name is a symbol",
        "Read {} as a screen reader would.",
        "Say what it does, in words or in aria-label.",
    ),
    "same-link-text": Rule(
        "low",
        "2.4.4",
        "Links with the same text lead to different pages",
        "Compare {} with its namesake: nothing around them tells them apart.",
        "Name each destination in its link.",
    ),
    "doubled-link": Rule(
        "low",
        "1.1.1",
        "A picture and its caption are two links with one name",
        "Press Tab past {}: the same link is read twice.",
        'Put both into one link, and give the picture alt="".',
    ),
    "fake-heading": Rule(
        "medium",
        "1.3.1",
        "Text looks like a heading and is not marked as one",
        "Inspect {}: a screen reader's list of headings lacks it.",
        "Use one of h1 to h6.",
    ),
    "reading-order": Rule(
        "medium",
        "1.3.2",
        "Text is shown in the reverse of the order in which it is read aloud",
        "Compare the parts of {} on the screen and in the source.",
        "Put them into the source in the order in which they are shown.",
    ),
    "paragraph-as-heading": Rule(
        "low",
        "1.3.1",
        "A paragraph is marked as a heading",
        "Read {}, which runs to several sentences.",
        "Use p, and style it with CSS.",
    ),
    "fake-list": Rule(
        "low",
        "1.3.1",
        "Text looks like a list and is not marked as one",
        "Inspect {}: its bullets or numbers are typed in.",
        "Use ul or ol, with li.",
    ),
    "fake-table": Rule(
        "medium",
        "1.3.1",
        "Columns are made with spaces",
        "Read {} line by line, as a screen reader does.",
        "Use a table with header cells, or CSS columns.",
    ),
    "ascii-art": Rule(
        "low",
        "1.1.1",
        "A picture made of characters has no text alternative",
        "Read {} as a screen reader would.",
        'Give it role="img" and an aria-label.',
    ),
    "layout-table-markup": Rule(
        "low",
        "1.3.1",
        "A table for layout has header cells, a caption or a summary",
        "Inspect {}.",
        "Remove them. If the table holds data, remove its role instead.",
    ),
    "nested-table": Rule(
        "low",
        "1.3.1",
        "A data table lies inside another",
        "Inspect {}: the outer headers do not reach its cells.",
        "Make them separate tables.",
    ),
    "table-without-headers": Rule(
        "medium",
        "1.3.1",
        "A data table has no header cells",
        "Inspect {}: no cell is a th.",
        "Mark the headers of its columns or rows with th.",
    ),
    "table-headers-unclear": Rule(
        "low",
        "1.3.1",
        "A table has several levels of headers that are not tied to its cells",
        "Inspect {}: no cell has scope or headers.",
        "Add scope or headers, or split the table.",
    ),
    "table-columns-uneven": Rule(
        "low",
        "1.3.1",
        "A table's row has more columns than its header",
        "Count the columns in each row of {}.",
        "Give every column a header, and correct the spans.",
    ),
    "wrong-page-language": Rule(
        "medium",
        "3.1.1",
        "The page is marked with another language than it is written in",
        "Compare the lang of {} with the text.",
        "Set lang to the language of the text.",
        ("html-lang-valid",),
    ),
    "unmarked-language": Rule(
        "low",
        "3.1.2",
        "A passage is not marked with its language",
        "Read {}: a screen reader pronounces it as another language.",
        "Set lang on the passage.",
        ("valid-lang",),
    ),
    "wrong-direction": Rule(
        "low",
        "1.3.2",
        "Text is laid out against the direction of its script",
        "Look at the punctuation of {}.",
        "Set dir to the direction of the script.",
    ),
    "spaced-word": Rule(
        "low",
        "1.3.2",
        "A word is spaced out with blanks",
        "Read {}: a screen reader spells it.",
        "Remove the blanks, and use letter-spacing.",
    ),
    "look-alike-letters": Rule(
        "low",
        "1.1.1",
        "A word has letters that only look like its own",
        "Search the page for the word in {}: it is not found.",
        "Type the ordinary letters.",
    ),
    "colour-only-instruction": Rule(
        "medium",
        "1.4.1",
        "An instruction relies on colour",
        "Read {} as someone who cannot tell colours apart.",
        "Mark and name the things in words too.",
    ),
    "sensory-instruction": Rule(
        "low",
        "1.3.3",
        "An instruction relies on shape or position",
        "Read {} as someone who cannot see the layout.",
        "Name the thing by its label.",
    ),
    "justified-text": Rule(
        "low",
        "1.4.8",
        "Text is justified, which makes it harder to read",
        "Look at the gaps between the words of {}.",
        "Align the text to one side.",
    ),
    "placeholder-as-label": Rule(
        "medium",
        "3.3.2",
        "A field has only a placeholder and no label",
        "Type into {}: nothing says any longer what the field is for.",
        "Add a visible label.",
        ("label",),
    ),
    "label-without-field": Rule(
        "low",
        "1.3.1",
        "A label points to a field that does not exist",
        "Click {}: no field gets the focus.",
        "Set its for to the field's id.",
    ),
    "same-label": Rule(
        "low",
        "2.4.6",
        "Two fields have the same label",
        "Compare {} with its namesake.",
        "Give each its own label, or put them into named groups.",
    ),
    "ungrouped-choices": Rule(
        "medium",
        "1.3.1",
        "Radio buttons or checkboxes are not tied to their question",
        "Inspect {}: it is in no group.",
        "Put them into a fieldset, with the question as its legend.",
    ),
    "unnamed-group": Rule(
        "low",
        "1.3.1",
        "A group of fields has no name",
        "Inspect {}: its legend is missing or empty.",
        "Name the group in a legend.",
    ),
    "group-without-fields": Rule(
        "low",
        "1.3.1",
        "A fieldset holds no fields",
        "Inspect {}.",
        "Use a heading, and draw the frame with CSS.",
    ),
    "error-not-tied": Rule(
        "medium",
        "1.3.1",
        "An error message is not tied to its field",
        "Move to the field beside {} with a screen reader: the message is not read.",
        "Name the message in the field's aria-describedby.",
    ),
    "hint-not-tied": Rule(
        "low",
        "1.3.1",
        "A hint is not tied to its field",
        "Move to the field after {} with a screen reader: the hint is not read.",
        "Name the hint in the field's aria-describedby.",
        ("error-not-tied",),
    ),
    "error-by-colour": Rule(
        "medium",
        "1.4.1",
        "A field is marked only by a red border",
        "Look at {} as someone who cannot see red.",
        "Say in words what is wrong.",
    ),
    "faint-field": Rule(
        "low",
        "1.4.11",
        "An empty field can hardly be told from its background",
        "Look at the border of {}.",
        "Give the border a contrast of at least 3:1.",
    ),
    "autoplay-sound": Rule(
        "medium",
        "1.4.2",
        "Sound starts by itself and cannot be stopped",
        "Inspect {}: it has autoplay and no controls.",
        "Remove autoplay, or add controls.",
        ("no-autoplay-audio",),
    ),
    "audio-without-transcript": Rule(
        "medium",
        "1.2.1",
        "A recording has no transcript on its page",
        "Look for a transcript of {}.",
        "Put a transcript, or a link to one, beside it.",
    ),
    "video-without-captions": Rule(
        "medium",
        "1.2.2",
        "A video has no caption track",
        "Play {} without sound.",
        "Add a track of captions, unless the picture has them or nobody speaks.",
        ("video-caption",),
    ),
    "endless-motion": Rule(
        "medium",
        "2.2.2",
        "Something moves or blinks for ever and cannot be paused",
        "Watch {} for five seconds.",
        "Stop it within five seconds, or add a pause button.",
        ("blink", "marquee"),
    ),
    "cut-off-when-enlarged": Rule(
        "medium",
        "1.4.4",
        "Text is cut off when it is enlarged",
        "Set the text size to 200% and read {}.",
        "Let the box grow with its text.",
    ),
    "cut-off-when-spaced": Rule(
        "low",
        "1.4.12",
        "Text is cut off when it is spaced out",
        "Set line height to 1.5, letter spacing to 0.12em and word spacing to 0.16em, and read {}.",
        "Let the box grow with its text.",
        ("cut-off-when-enlarged",),
    ),
    "text-ignores-zoom": Rule(
        "medium",
        "1.4.4",
        "Text does not grow when the page is zoomed",
        "Zoom to 400% and look at {}.",
        "Size the text in rem, not by the window alone.",
    ),
    "no-reflow": Rule(
        "medium",
        "1.4.10",
        "The page scrolls sideways when it is zoomed",
        "Zoom to 400% and scroll to the right: {} overflows the window.",
        "Let it wrap at a width of 320 px.",
    ),
    "keyboard-trap": Rule(
        "high",
        "2.1.2",
        "The keyboard's focus is trapped",
        "Press Tab until {} has the focus: Tab, Shift+Tab and Escape do not lead out.",
        "Let Tab move on, or say which key does.",
    ),
    "focus-removed": Rule(
        "high",
        "2.1.1",
        "A control drops the focus as soon as it gets it",
        "Press Tab until {} is next: nothing has the focus.",
        "Remove the script that calls blur.",
    ),
    "focus-changes-context": Rule(
        "high",
        "3.2.1",
        "Moving the focus opens another page",
        "Press Tab until {} has the focus.",
        "Act only when the control is pressed.",
    ),
    "focus-invisible": Rule(
        "medium",
        "2.4.7",
        "The keyboard's focus cannot be seen",
        "Press Tab until {} has the focus: nothing in the window changes.",
        "Give it an outline with :focus-visible, and keep it in view.",
        ("aria-hidden-focus", "link-name"),
    ),
    "focus-covered": Rule(
        "medium",
        "2.4.11",
        "The focused control is hidden behind a fixed element",
        "Press Tab until {} has the focus.",
        "Leave room for the fixed element with scroll-padding.",
    ),
    "focus-order": Rule(
        "medium",
        "2.4.3",
        "Tab moves against the order of reading",
        "Press Tab from {}: the focus runs backwards.",
        "Put the elements into the source in the order in which they are shown.",
        ("tabindex",),
    ),
    "mouse-only-control": Rule(
        "medium",
        "2.1.1",
        "A control cannot be reached with the keyboard",
        "Press Tab through the page: {} never gets the focus.",
        "Use a button, or a link with href, with no negative tabindex.",
    ),
    "keys-do-nothing": Rule(
        "medium",
        "2.1.1",
        "A control answers to a click and not to its key",
        "Move the focus to {} and press Space, or Enter for a link.",
        "Use a button, or handle Enter and Space.",
    ),
    "control-without-role": Rule(
        "medium",
        "4.1.2",
        "A control does not say that it is one",
        "Inspect {}: a script works it, and it has no role.",
        "Use a button or a link.",
    ),
    "state-not-told": Rule(
        "medium",
        "4.1.2",
        "A control does not say whether its content is open",
        "Press {} with a screen reader: content opens, and nothing is said.",
        "Keep aria-expanded up to date on it.",
    ),
    "hover-only-content": Rule(
        "medium",
        "2.1.1",
        "Content appears only under the mouse",
        "Point at {}, then try to get the same with the keyboard.",
        "Show it on focus too, or with a button.",
    ),
    "input-changes-context": Rule(
        "medium",
        "3.2.2",
        "Choosing a value opens another page",
        "Change {} with the arrow keys.",
        "Add a button that confirms the choice.",
    ),
    "paste-blocked": Rule(
        "medium",
        "3.3.8",
        "A password or code cannot be pasted",
        "Paste into {}.",
        "Remove the script that cancels pasting.",
    ),
    "dialog-without-role": Rule(
        "medium",
        "4.1.2",
        "A dialog does not say that it is one",
        "Open {} with a screen reader.",
        "Use a dialog element, and open it with showModal.",
    ),
    "dialog-without-focus": Rule(
        "medium",
        "2.4.3",
        "A dialog opens without taking the focus",
        "Press {}, then Tab: the focus is still behind the dialog.",
        "Move the focus into it, as showModal does.",
    ),
    "dialog-leaks-focus": Rule(
        "medium",
        "2.4.3",
        "The focus leaves an open dialog for the page behind it",
        "Press {}, then Tab past the dialog's last control.",
        "Make the page inert, as showModal does.",
    ),
    "dialog-needs-mouse": Rule(
        "high",
        "2.1.1",
        "A dialog cannot be closed with the keyboard",
        "Press {}, then try Tab and Escape.",
        "Close it on Escape, and with a real button.",
    ),
    "dialog-loses-focus": Rule(
        "medium",
        "2.4.3",
        "The focus is lost when a dialog closes",
        "Press {}, close the dialog and press Tab.",
        "Give the focus back to the control that opened it.",
    ),
}
_AXE_SEVERITIES = {"critical": "high", "serious": "medium", "moderate": "low", "minor": "low"}
# Good habits whose absence breaks nothing. As findings they would bury the bugs.
AXE_ADVICE = ("region", "landmark-one-main")


def _remedy(remedy: str, criteria: Sequence[str]) -> str:
    return f"Remedy (WCAG {', '.join(criteria)}): {remedy}" if criteria else f"Remedy: {remedy}"


def own_fault(seen: Json) -> Fault:
    rule = RULES[seen["rule"]]
    return Fault(
        rule=seen["rule"],
        severity=rule.severity,
        summary=rule.summary,
        evidence=seen["evidence"],
        steps=(rule.step.format(seen["selector"]), _remedy(rule.remedy, rule.criterion.split())),
        identity="" if seen["rule"] in ("horizontal-overflow", "no-reflow") else seen["evidence"],
        element=seen["selector"],
    )


def axe_faults(violation: Json) -> list[Fault]:
    return [
        Fault(
            rule=violation["id"],
            severity=_AXE_SEVERITIES.get(violation["impact"], "low"),
            summary=violation["help"],
            evidence=f"{node['html']} — {node['problem']}",
            steps=(
                f"Inspect {node['selector']}.",
                f"axe-core reports: {node['problem']}",
                _remedy(f"{violation['remedy']}.", violation["criteria"]),
            ),
            identity="" if node["selector"] == "html" else node["selector"] + node["html"],
            element=node["element"],
        )
        for node in violation["nodes"]
    ]


def without_repeats(faults: Sequence[Fault], earlier: Sequence[Fault] = ()) -> list[Fault]:
    """`faults` and `earlier` are of one page."""
    said = {(fault.rule, fault.element) for fault in (*faults, *earlier)}
    overflows = any(rule == "horizontal-overflow" for rule, _ in said)

    def is_repeat(fault: Fault) -> bool:
        others = RULES[fault.rule].yields_to if fault.rule in RULES else ()
        return (fault.rule == "no-reflow" and overflows) or any(
            (other, fault.element) in said for other in others
        )

    return [fault for fault in faults if not is_repeat(fault)]
