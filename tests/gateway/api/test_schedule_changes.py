async def test_a_schedule_is_changed_only_in_what_is_given(api):
    token = await api.token("read", "ask", "manage")
    wish = {"when": "every monday at 7:30", "text": "A note", "crew": "note_taker"}
    for address in ("telegram:5", "telegram:abc"):
        await api.post(token, "schedules", wish | {"to": [address]}, status=422)
    made = await api.post(token, "schedules", wish)
    path = f"schedules/{made['id']}"

    await api.call(await api.token("manage"), "PATCH", path, {"when": "at 8"}, status=403)
    await api.call(token, "PATCH", path, {"to": ["telegram:5"]}, status=422)
    changed = (await api.call(token, "PATCH", path, {"when": "at 8", "to": ["slack:C2"]})).json()

    assert (changed["when"], changed["to"]) == ("every Monday at 08:00", ["slack:C2"])
    assert (changed["text"], changed["crew"]) == ("A note", "note_taker")
