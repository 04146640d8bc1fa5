"""What is wrong with the gateway right now."""

from core.desk import Desk


def health_problems(desk: Desk) -> list[str]:
    down = [f"{desk.platforms[name].title} is down. {why}" for name, why in desk.outages.items()]
    return [*filter(None, [desk.db.trouble]), *down]
