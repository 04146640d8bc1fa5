"""Each platform's tokens, checked in the way that its adapter declares."""

import asyncio
from collections.abc import Mapping

from core.base.errors import BadSetting
from core.base.wording import listing
from core.contracts.chat import DeliveryError
from core.contracts.checks import Credential, Finding, Verdict, explained
from gateway.platforms import PLATFORMS

_SECONDS = 45


async def check_platform(name: str, env: Mapping[str, str]) -> list[Finding]:
    platform = PLATFORMS[name]
    if not any(token in env for token in platform.TOKENS):
        off = f"{platform.CAPABILITIES.title} is not set up."
        return [Finding(name, Verdict.OFF, off, "`countersign setup` connects it.")]
    guide = await asyncio.to_thread(platform.guide)
    return [f for one in guide.credentials for f in await check_credential(name, one, env)]


async def check_credential(
    name: str, credential: Credential, env: Mapping[str, str]
) -> list[Finding]:
    """The first finding says whether the platform accepts it."""
    platform, variable = PLATFORMS[name], credential.variable
    id, title = variable.lower().replace("_", ".", 1), platform.CAPABILITIES.title
    if variable not in env:
        remedy = f"{title} needs {listing(platform.TOKENS)}. `countersign setup` asks for it."
        return [Finding(id, Verdict.FAILED, f"{variable} is not set.", remedy)]
    check_the_way = f"Check the network, and {listing(platform.guide().servers)} if set."
    try:
        async with asyncio.timeout(_SECONDS):
            return await credential.check(env)
    except (BadSetting, DeliveryError) as error:
        has_remedy = ". " in str(error)
        return [explained(id, error if has_remedy else f"{error} {check_the_way}")]
    except TimeoutError:
        return [Finding(id, Verdict.FAILED, f"{title} did not answer.", check_the_way)]
    except (LookupError, TypeError, ValueError, AttributeError):
        return [Finding(id, Verdict.FAILED, f"The answer was not {title}'s.", check_the_way)]
