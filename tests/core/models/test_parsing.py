import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.base.json_schema import schema_errors
from core.models.parsing import (
    MAX_DEPTH,
    NotJson,
    OffSchema,
    Reading,
    UnusableAnswer,
    load_json,
    read_answer,
)
from tests.fakes.server import FakeServer

NUMBER = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
ANYTHING = {"type": "object"}


def test_a_clean_answer_is_neither_unwrapped_nor_repaired():
    assert read_answer(' {"a": 1}\n', NUMBER) == Reading({"a": 1}, False, False)


@pytest.mark.parametrize(
    "text",
    [
        '<think>try {"a":0}</think>{"a":1}',
        'try {"a":0}</think>{"a":1}',
        'try {"a": "hm </think>\n{"a":1}',
        'try {"a":0} no, {"a":1}',
        '```json\n{"a": 1}\n```',
        'Here\'s the {thing} you [wanted]:\n{"a": 1}\nUse {} if it is empty.',
        '\ufeff{"a": 1}',
        '{"result": {"a": 1}}',
        '{"status": "ok", "writer": {"output": {"a": 1}}}',
        '{"a": {"a": 1}}',
        '[{"a": 1}]',
        '"{\\"a\\": 1}"',
        '{"result": "{\\"a\\": 1}"}',
        '{"type": "object", "properties": {"a": 1}, "required": ["a"]}',
    ],
)
def test_the_answer_is_taken_out_of_what_surrounds_it(text):
    assert read_answer(text, NUMBER) == Reading({"a": 1}, unwrapped=True, repaired=False)


def test_an_envelope_is_opened_even_when_the_schema_requires_nothing():
    assert read_answer('{"result": {"a": 1}}', {**NUMBER, "required": []}).value == {"a": 1}


@pytest.mark.parametrize("frame", ["%s", "```json\n%s\n```"])
def test_tags_and_fences_inside_a_value_are_content(frame):
    value = {"body": 'Close it with </think>, then ```{"x": 1}```'}
    assert read_answer(frame % json.dumps(value), ANYTHING).value == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": 1,}', {"a": 1}),
        ("{'a': 'x}', 'b': True, 'c': None}", {"a": "x}", "b": True, "c": None}),
        ("{a: 12.50}", {"a": 12.5}),
        ('{"a": "one\ntwo"}', {"a": "one\ntwo"}),
        ('{"a": "x"\n "b": "caf\\u00e9"}', {"a": "x", "b": "café"}),
        ('{"a": "https://x.example", // it\'s ours\n"b": 2}', {"a": "https://x.example", "b": 2}),
        ('{"a": "the "Blue" bike"}', {"a": 'the "Blue" bike'}),
    ],
)
def test_slips_of_punctuation_are_repaired(text, value):
    assert read_answer(text, ANYTHING) == Reading(value, unwrapped=False, repaired=True)


def test_a_cut_off_answer_is_never_completed():
    whole = '{"a": 12, "note": "pay {now}", "lines": [{"a": 3}, {"a": 4}]}'
    for length in range(len(whole)):
        with pytest.raises(NotJson):
            read_answer(whole[:length], NUMBER)


@pytest.mark.parametrize(
    "text",
    [
        "I cannot help with that.",
        "{Note: this is prose}",
        '{"a": }',
        '{"a": 1 000}',
        '{"a": [1, 2, ...]}',
        '{"a": 1, "b"}',
        '{"a": [1, 2, ... and so on}',
        '<think>perhaps {"a": 0}',
        'First {"a": 0}, and finally {"a": 1',
    ],
)
def test_nothing_is_made_up(text):
    with pytest.raises(NotJson):
        read_answer(text, ANYTHING)


def test_a_syntax_error_gives_its_position():
    with pytest.raises(NotJson, match="line 2, column 7"):
        read_answer('{\n "a": oops}', NUMBER)


@pytest.mark.parametrize("text", ['{"a": "x"}', '{"result": {"a": "x"}}', '{"a": 0} {"a": "x"}'])
def test_a_schema_error_gives_its_path(text):
    with pytest.raises(OffSchema, match=r"\$\.a: 'x' is not of type 'integer'"):
        read_answer(text, NUMBER)


@pytest.mark.parametrize(
    "text", ['[{"a": 1}, {"a": 2}]', '{"x": {"a": 1}, "y": {"a": 2}}', "7", json.dumps(NUMBER)]
)
def test_no_answer_is_picked_from_several_or_from_none(text):
    with pytest.raises(OffSchema):
        read_answer(text, NUMBER)


@pytest.mark.parametrize(
    "value",
    ["NaN", "-Infinity", "1e999", '"\\ud83d"', "9" * 5000, "[" * 9999 + "]" * 9999],
    ids=lambda value: value[:10],
)
def test_json_that_cannot_be_stored_is_refused(value):
    with pytest.raises(NotJson):
        read_answer(f'{{"a": {value}}}', ANYTHING)


def test_nesting_is_allowed_up_to_the_limit():
    deepest = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert load_json(deepest)
    with pytest.raises(NotJson, match="nested"):
        load_json(f"[{deepest}]")


def test_a_long_value_does_not_crowd_out_the_rule_that_it_broke():
    [error] = schema_errors({"a": "x" * 9000}, NUMBER)
    assert len(error) < 400
    assert error.endswith("is not of type 'integer'")


async def test_a_remote_reference_is_never_fetched():
    visits = []

    class Site(FakeServer):
        def routes(self, router):
            router.add_get("/schema", self.visit)

        async def visit(self, request):
            visits.append(request)

    async with Site() as site:
        [error] = await asyncio.to_thread(schema_errors, {}, {"$ref": f"{site.url}/schema"})
    assert "not a part of it" in error
    assert not visits


PIECES = [*"{}[]\"':,\\\n a1", '"a"', '{"a":', "<think>", "</think>", "//", "/*", "\\ud800", "“"]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gives_a_fitting_value_or_a_message_for_the_model(text):
    try:
        assert schema_errors(read_answer(text, NUMBER).value, NUMBER) == []
    except UnusableAnswer as error:
        assert str(error).encode()
