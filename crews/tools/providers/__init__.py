"""Tools that a hosted or local model performs: seeing, drawing and speaking."""

from collections.abc import Mapping

from core.contracts.tools import Tool
from crews.tools.providers.generation import image_generate, text_to_speech
from crews.tools.providers.vision import vision_analyze


def provider_tools(env: Mapping[str, str]) -> list[Tool]:
    return [vision_analyze(env), image_generate(env), text_to_speech(env)]
