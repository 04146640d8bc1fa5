import pytest

from core.base.errors import BadSetting
from core.base.yaml_file import load_model
from core.base.yaml_parser import Reading, yaml_text
from core.contracts.settings import Rules

PEOPLE = "people:\n  zoë:\n    slack: U1\n    roles: [member]\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_model(path, Rules, "config.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_an_editor_saved_it(load, encoding, newline):
    rules = load(PEOPLE.replace("\n", newline).encode(encoding))
    assert rules.people["zoë"].accounts == ["slack:U1"]


@pytest.mark.parametrize("text", ["", "# later\n", "---\n", "people:\nbudgets:\napprovals:\n"])
def test_an_empty_file_or_section_means_the_defaults(load, text):
    assert load(text).model_dump() == Rules().model_dump()


@pytest.mark.parametrize(
    "written",
    ["0123", "1001", "-100123", "0x1F", "1_000", "10:30", "1e5", "3.10", "no", "on", "2027-03-01"],
)
def test_an_id_stays_as_it_was_written(load, written):
    rules = load(f"people:\n  {written}: {{slack: {written}}}")
    assert rules.people[written].accounts == [f"slack:{written}"]


def test_yes_and_off_still_work_where_true_or_false_is_wanted(load):
    rules = load("delivery: {pace: off}\nprivacy: {mask_contacts: yes}")
    assert (rules.delivery.pace, rules.privacy.mask_contacts) == (False, True)


def test_a_tab_may_separate_and_stays_inside_a_value():
    text = b"a:\t[slack:U1,\tb]\t# why\nc: d\te\t\nf: |\n  g\th\n"
    assert Reading(text).value == {"a": ["slack:U1", "b"], "c": "d\te", "f": "g\th\n"}


def test_what_is_written_reads_back_the_same():
    value = {"z": ["no", "0123", "3.10", 1.5, None, 'Zoë\tsaid "hi"\\\n' * 40], "a": {}}
    read = Reading(yaml_text(value).encode()).value
    assert list(read.items()) == list(value.items())


def test_roles_left_empty_grant_nothing(load):
    assert load("people:\n  ana:\n    roles:\n").people["ana"].roles == ()


def test_a_merged_anchor_gives_way_to_the_keys_beside_it(load):
    rules = load("approvals:\n  default: &a {quorum: 2, role: x}\n  SKILL: {quorum: 3, <<: *a}")
    assert (rules.approvals["SKILL"].quorum, rules.approvals["SKILL"].role) == (3, "x")


def test_every_mistake_gets_a_line_of_its_own_in_the_order_of_the_file(load):
    with pytest.raises(BadSetting) as refused:
        load(
            "budgets: {day: lots}\n"
            "approvals:\n"
            "  default:\n"
            "    quorom: 2\n"
            "    notify: mentoin\n"
            "    expires: 7\n"
            "  trade_simulation: {}\n"
            "limits: {files: -1}\n"
            "bots:\n"
            "  turns:\n"
            "people: [ana]\n"
            "delivery: {zzz: 1}\n"
        )
    assert str(refused.value).splitlines() == [
        "config.yaml:1: budgets.day must be a number.",
        "config.yaml:4: approvals.default.quorom is not a setting. Did you mean quorum?",
        "config.yaml:5: approvals.default.notify cannot be mentoin. Did you mean mention?",
        "config.yaml:6: approvals.default.expires: 7 is not a duration. "
        "Write a number and s, m, h or d, as in 7d.",
        "config.yaml:7: approvals.trade_simulation is not a setting. "
        "Did you mean TRADE_SIMULATION?",
        "config.yaml:8: limits.files must be at least 0.",
        "config.yaml:10: bots.turns is empty. Fill it in.",
        "config.yaml:11: people must be keys with values, as in key: value.",
        "config.yaml:12: delivery.zzz is not a setting. Use pace.",
    ]


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
ALIAS_TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60))
UNREADABLE = [
    ("people:\n\tana: {}", "2: this line is indented with a tab"),
    ("people: {}\nbots: {}\npeople: {}", "3: people is also on line 1"),
    ('bots: {}\ntimezone: "UTC\n', "2: a quote is opened here"),
    ("bots: {turns: 1\npeople: {}", "1: a bracket or comma is missing"),
    ('timezone: "C:\\prices"', "1: a backslash"),
    ('bots: {}\ntimezone: "\\ud83d"', "2: a backslash"),
    ('\nbots: {}\ntimezone: "\\UFFFFFFFF"', "3: a backslash"),
    ("%YAML 1.3\n---\nbots: {}", "1: the %YAML line"),
    ("bots: {}\ntimezone:UTC\npeople: {}", "2: this line needs a colon and a space"),
    ("bots:\n  turns: 1\n allow: []", "3: this line cannot be read"),
    ("timezone: {{ zone }}", "1: timezone cannot be read. Put quotes"),
    ("bots: {}\n---\npeople: {}", "2: a second document"),
    ("timezone: !!python/name:os.getcwd", "1: timezone starts with !"),
    ("people: &loop {ana: *loop}", "1: people.ana refers to an anchor"),
    ("people: {<<: 1}", "1: << must name an anchor"),
    ("timezone:\xa0UTC\nbots: {}", "1: this line has a no-break space"),
    ("bots:\n\xa0\xa0turns: 1", "2: this line has a no-break space"),
    ("```yaml\nbots: {}\n```", "1: ``` is Markdown's"),
    ("- people", "1: the file must be keys with values"),
    ("bots: {}\n# \x07", "2: there is a control character"),
    (PEOPLE.encode("cp1252"), "2: this is not UTF-8"),
    ("people: " + "[" * 100_000, "1: this is nested more than 40 deep"),
    (ALIAS_TOWER, "40: this is nested more than 40 deep"),
    (ALIAS_BOMB, "7: the file unfolds into more than"),
    ("#" * 1_000_001, "1: the file is larger than 1 MB"),
]


@pytest.mark.parametrize(("content", "said"), UNREADABLE, ids=[said for _, said in UNREADABLE])
def test_a_file_that_cannot_be_read_says_where_and_why(load, content, said):
    with pytest.raises(BadSetting) as refused:
        load(content)
    assert str(refused.value).startswith(f"config.yaml:{said}")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadSetting, match=r"gone\.yaml cannot be read: No such file"):
        load_model(tmp_path / "gone.yaml", Rules, "gone.yaml")
