"""Errors whose message is written for a person: it names the cause and the remedy."""


class Refusal(Exception):
    """The act is not allowed or not possible. Nothing has changed."""


class BadSetting(Exception):
    """A setting is wrong, and trying again will not help until someone corrects it."""
