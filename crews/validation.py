"""The mistakes in a crew file that its shape does not show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from jinja2 import TemplateSyntaxError, meta, nodes

from core.base.yaml_file import YamlFile, suggestion
from core.base.yaml_parser import KeyPath
from core.contracts.crew import Crew, Result, Step
from core.engine.templates import VARIABLES, environment

Schema = Mapping[str, Any]
Scope = Mapping[str, Schema]
"""The names that a template may read, each with its JSON Schema as far as that is known."""

_JINJA_WORDS = ("true", "false", "none", "and", "or", "not", "in", "is", "if", "else", "self")
# A step may be named team or signature, and its output then hides that variable.
_RESERVED = {*VARIABLES, *_JINJA_WORDS, "item", "loop", "triage"} - {"team", "signature", "small"}
# Lists, budgets and the trust ledger show the gateway's own work under these names.
_NO_CREWS = ("memory", "skill", "external", "tool_call", "triage")


def note_mistakes(
    file: YamlFile, crew: Crew, tool_exists: Callable[[str], bool], named_models: Iterable[str]
) -> None:
    scope: dict[str, Schema] = {name: {} for name in VARIABLES}
    taken: set[str] = set()
    models = dict.fromkeys(["default", "triage", *named_models])

    def check_model(path: KeyPath, name: str | None) -> None:
        if name and name not in models:
            problem = f"names {name}, which is not under models.named in config.yaml."
            file.note(path, f"{problem} {suggestion(name, models)}")

    def check_part(place: KeyPath, steps: Sequence[Step], result: Result) -> None:
        for at, step in enumerate(steps):
            path = (*place, "steps", at)
            _check_name(file, (*path, "name"), step.name, taken)
            _check_tools(file, path, step, tool_exists)
            check_model((*path, "model"), step.model)
            for seat, name in enumerate(step.panel):
                check_model((*path, "panel", seat), name)
            sound = step.output is None or _check_schema(file, (*path, "output"), step.output)
            _check_step_templates(file, path, step, scope, sound)
            if step.name not in taken | _RESERVED:
                scope[step.name] = step.answer_schema if step.prompt and sound else {}
            taken.add(step.name)
        for key in ("title", "body", "to", "cc", "notes", "files", "data"):
            _check_templates(file, (*place, "deliverable", key), getattr(result, key), scope)

    if crew.name.lower() in _NO_CREWS:
        problem = f"cannot be {crew.name}, which has a meaning already. Choose another name."
        file.note(("name",), problem)
    check_model(("model",), crew.model)
    check_part((), crew.steps, crew.deliverable)
    _check_templates(file, ("deliverable", "remember"), crew.deliverable.remember, scope)
    if crew.after_approval:
        check_part(("after_approval",), crew.after_approval.steps, crew.after_approval.deliverable)
    _check_approval(file, crew)


def _check_name(file: YamlFile, path: KeyPath, name: str, taken: set[str]) -> None:
    if name in _RESERVED or name.lower() in _JINJA_WORDS:
        file.note(path, f"cannot be {name}, which has a meaning already. Choose another name.")
    elif name in taken:
        file.note(path, f"is {name}, like an earlier step's. Give each step its own name.")


def _check_tools(file: YamlFile, path: KeyPath, step: Step, exists: Callable[[str], bool]) -> None:
    named: dict[KeyPath, str] = {("tools", at): name for at, name in enumerate(step.tools)}
    for key, name in ({("tool",): step.tool} if step.tool else named).items():
        if not exists(name):
            problem = f"names {name}, which is not a tool. `countersign tools list` shows them."
            file.note((*path, *key), problem)


def _check_schema(file: YamlFile, path: KeyPath, schema: Schema) -> bool:
    from jsonschema import Draft202012Validator as Validator
    from jsonschema.exceptions import best_match

    validator = Validator(Validator.META_SCHEMA, format_checker=Validator.FORMAT_CHECKER)
    problems: dict[KeyPath, str] = {}
    for error in (best_match([found]) for found in validator.iter_errors(dict(schema))):
        place = tuple(error.absolute_path)
        if "type" in place[-2:] and error.validator in ("enum", "anyOf"):
            kinds = ("string", "integer", "number", "boolean", "array", "object", "null")
            hint = suggestion(str(error.instance), kinds) if error.instance else 'Write "null".'
            problems[place] = f"is not a type of JSON Schema. {hint}"
        else:
            problems[place] = f"is not valid JSON Schema: {error.message[:200]}"
    if not problems:
        problems = dict(_likely_mistakes(schema, (), schema))
        if schema.get("type", "object") != "object":
            problems["type",] = "must be object, because an answer has named fields."
    for place, problem in problems.items():
        file.note((*path, *place), problem)
    return not problems


def _likely_mistakes(schema: Any, path: KeyPath, root: Schema) -> Iterator[tuple[KeyPath, str]]:
    """What JSON Schema allows, but nobody means."""
    from jsonschema import Draft202012Validator as Validator

    if not isinstance(schema, dict):
        return
    remarks = ("title", "description", "default", "examples", "deprecated", "definitions")
    keywords = (*Validator.VALIDATORS, *remarks, "then", "else", "minContains", "maxContains")
    for key in schema.keys() - keywords:
        if key.startswith(("$", "x-")):
            continue
        if isinstance(schema[key], dict) and isinstance(schema[key].get("type"), str):
            nearest = get_close_matches(key, keywords, 1, 0.8) or [f"properties.{key}"]
        else:
            nearest = get_close_matches(key, keywords, 1, 0.7)
        for meant in nearest:
            yield (*path, key), f"is not a word of JSON Schema. Did you mean {meant}?"
    if "$ref" in schema and not _resolves(schema["$ref"], root):
        yield (*path, "$ref"), "must point to a part of this schema, as in '#/$defs/name'."
    for at, name in enumerate(schema.get("required", ())):
        if name not in schema.get("properties", (name,)):
            hint = suggestion(name, schema["properties"])
            yield (
                (*path, "required", at),
                f"names {name}, which is not among the properties. {hint}",
            )
    for key in ("properties", "$defs", "definitions"):
        for name, inner in schema.get(key, {}).items():
            yield from _likely_mistakes(inner, (*path, key, name), root)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for at, inner in enumerate(schema.get(key, ())):
            yield from _likely_mistakes(inner, (*path, key, at), root)
    for key in ("items", "additionalProperties"):
        yield from _likely_mistakes(schema.get(key), (*path, key), root)


def _resolves(reference: str, schema: Any) -> bool:
    start, *parts = reference.split("/")
    for part in parts:
        schema = schema.get(part) if isinstance(schema, dict) else None
    return start == "#" and schema is not None


def _check_step_templates(
    file: YamlFile, path: KeyPath, step: Step, scope: Scope, schema_is_sound: bool
) -> None:
    for key, template in (("when", step.when), ("for_each", step.for_each)):
        if template and "{{" not in template and "{%" not in template:
            file.note((*path, key), 'must be a template. Write it as "{{ … }}".')
    templates = {"when": step.when, "for_each": step.for_each, "offline": step.offline}
    _check_templates(file, path, templates, scope)
    for_small = {"closing": step.small.closing, "given": step.small.given}
    _check_templates(file, (*path, "small"), for_small, scope)
    with_item = {**scope, "item": {}} if step.for_each else scope
    _check_templates(file, (*path, "with"), step.arguments, with_item)
    fields = _fields(step.answer_schema) if schema_is_sound else None
    answers: dict[KeyPath, Any] = {("offline",): step.offline, ("small", "given"): step.small.given}
    for at, sample in enumerate(step.small.samples):
        answers["small", "samples", at, "answer"] = {} if sample.tool else sample.answer
    for place, names in answers.items():
        for name in names or ():
            if fields is not None and name not in fields:
                problem = f"is not a field of this step's output. {suggestion(name, fields)}"
                file.note((*path, *place, name), problem)


def _fields(schema: Any) -> Scope | None:
    """None if the schema leaves open which fields there are."""
    openings = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref")
    if not isinstance(schema, dict) or any(schema.get(key, False) is not False for key in openings):
        return None
    return schema.get("properties")


def _check_templates(file: YamlFile, path: KeyPath, value: Any, scope: Scope) -> None:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _check_templates(file, (*path, key), inner, scope)
    elif isinstance(value, str) and ("{{" in value or "{%" in value):
        for line, problem in template_problems(value, scope):
            file.note(path, problem, text_line=line)


def template_problems(source: str, scope: Scope | None = None) -> list[tuple[int, str]]:
    """Each with its line. Without a scope, the template may read any name."""
    try:
        tree = environment().parse(source)
        missing = list(_missing_features(tree))
        return missing if missing or scope is None else list(_unknown_names(tree, scope))
    except TemplateSyntaxError as error:
        return [(error.lineno, f"is not a valid template: {error.message}")]
    except (RecursionError, SyntaxError):
        return [(1, "is nested too deeply. Simplify the template.")]


def _unknown_names(tree: nodes.Template, scope: Scope) -> Iterator[tuple[int, str]]:
    names = list(tree.find_all(nodes.Name))
    own = {node.name for node in names if node.ctx != "load"}
    for name in meta.find_undeclared_variables(tree) - scope.keys() - own:
        line = next(node.lineno for node in names if node.name == name)
        yield line, f"reads {name}, which is no variable or earlier step. {suggestion(name, scope)}"
    outer = {name: schema for name, schema in scope.items() if name not in own}
    for node in tree.find_all(nodes.Getattr):
        owner, fields = _shape(node.node, outer)
        if fields is not None and node.attr not in fields and not hasattr(dict, node.attr):
            hint = suggestion(node.attr, fields)
            yield node.lineno, f"reads {node.attr}, which is not a field of {owner}. {hint}"


def _missing_features(tree: nodes.Template) -> Iterator[tuple[int, str]]:
    uses: list[tuple[nodes.Filter | nodes.Test, Iterable[str]]] = [
        *((use, environment().filters) for use in tree.find_all(nodes.Filter)),
        *((use, environment().tests) for use in tree.find_all(nodes.Test)),
    ]
    for use, known in uses:
        if use.name not in known:
            yield use.lineno, f"uses {use.name}, which is unknown. {suggestion(use.name, known)}"
    for load in tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
        yield load.lineno, "loads another template, which is not possible. Write it out here."


def _shape(node: nodes.Node, scope: Scope) -> tuple[str, Scope | None]:
    if isinstance(node, nodes.Name):
        return node.name, _fields(scope.get(node.name))
    if isinstance(node, nodes.Getattr):
        owner, fields = _shape(node.node, scope)
        return f"{owner}.{node.attr}", _fields((fields or {}).get(node.attr))
    return "", None


def _check_approval(file: YamlFile, crew: Crew) -> None:
    edited = crew.deliverable.edit_step
    editable = [step.name for step in crew.steps if step.tool and not step.for_each]
    if edited and edited not in editable:
        problem = f"must name a step that calls a tool once. {suggestion(edited, editable)}"
        file.note(("deliverable", "edit_step"), problem)
    if crew.deliverable.approval is None:
        problem = "has no effect without deliverable.approval. Add that, or remove this."
        if edited:
            file.note(("deliverable", "edit_step"), problem)
        if crew.after_approval:
            file.note(("after_approval",), problem)
