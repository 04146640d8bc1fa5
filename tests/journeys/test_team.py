"""A team decides together, on each platform and across them."""

import re


async def test_two_must_approve_and_an_edit_between_them_starts_the_count_again(chat, gateway):
    gateway.config["approvals"] = {"EMAIL_DRAFT": {"quorum": 2}}
    gateway.config["channels"] = {chat.address("channel"): {"approvals_to": chat.address("other")}}
    archive = {"crews": "reply_desk", "post_to": chat.address("topic")}
    gateway.config["after_approval"] = {"archive": archive}
    await gateway.start()
    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    old = await chat.reply(request, button="Approve")
    old_copy = await chat.reply(chat.address("other"), button="Approve")
    stale = old.buttons["Approve"]
    assert f"posted to {chat.address('topic')}" in old.text

    refused = await chat.tap("ben", old, "Approve")
    await chat.until(
        lambda: refused.toast == "Only someone with the approver role can approve this."
    )
    await chat.tap("ana", old_copy, "Approve")
    await chat.until(lambda: all("1 of 2, signed by Ana" in c.text for c in (old, old_copy)))

    await chat.fill_in("cho", old, "Edit", "Bring the bike in any Saturday.")
    new = await chat.reply(request, "Edited by Cho", button="Approve")
    copy = await chat.reply(chat.address("other"), "Edited by Cho", button="Approve")
    assert "needs 2 approvers" in new.text and "Bring the bike in any Saturday." in new.text
    await chat.until(lambda: all("Replaced" in c.text and not c.buttons for c in (old, old_copy)))
    late = await chat.press("cho", old, stale)
    await chat.until(lambda: "Revision 2 replaced this one" in (late.toast or ""))

    await chat.tap("cho", new, "Approve")
    await chat.until(lambda: "1 of 2, signed by Cho" in copy.text)
    await chat.tap("ana", copy, "Approve")
    await chat.until(lambda: all("Approved by Cho and Ana" in c.text for c in (new, copy)))
    result = await chat.reply(request, "Receipt")
    assert f"It was posted to {chat.address('topic')}." in result.text and result.pinged == {"ben"}
    [posted] = [post for post in chat.posts if post.address == chat.address("topic")]
    assert "any Saturday." in posted.text and "weekday" not in posted.text


async def test_one_person_voting_from_every_platform_counts_once(chats, gateway):
    slack, telegram, discord = chats.values()
    gateway.config["approvals"] = {"default": {"quorum": 2, "notify": "dm"}}
    copy_to = {"approvals_to": telegram.address("channel")}
    gateway.config["channels"] = {slack.address("channel"): copy_to}
    gateway.config["people"]["cho"] = {"discord": discord.users["cho"], "roles": ["approver"]}
    announce = {"kinds": "EMAIL_DRAFT", "post_to": discord.address("other")}
    gateway.config["after_approval"] = {"announce": announce}
    discord.fail("post", "forbidden", address=discord.address("other"))
    await gateway.start()
    request = await slack.say("ben", "run reply_desk Dana wants to return her bike")
    on_slack = await slack.reply(slack.address("direct", "ana"), button="Approve")
    on_telegram = await telegram.reply(telegram.address("channel"), button="Approve")
    on_discord = await discord.reply(discord.address("direct", "cho"), button="Approve")
    cards = [await slack.reply(request, button="Approve"), on_slack, on_telegram, on_discord]

    await slack.tap("ana", on_slack, "Approve")
    await slack.until(lambda: all("1 of 2, signed by Ana" in card.text for card in cards))
    for chat, card in ((telegram, on_telegram), (discord, on_discord)):
        again = await chat.tap("ana", card, "Approve")
        await chat.until(lambda again=again: "approved this already" in (again.toast or ""))

    await discord.tap("cho", on_discord, "Approve")
    await slack.until(lambda: all("Approved by Ana and Cho" in card.text for card in cards))
    question = await slack.reply(request, "It was not posted", button="Send again")
    await slack.tap("ana", question, "Send again")
    await discord.reply(discord.address("other"), "Bring the bike in")
    assert "It was posted" in (await slack.reply(request, "Receipt")).text


async def test_cards_expire_while_the_gateway_is_down_and_are_reopened(chats, model, gateway):
    await gateway.start()
    waiting = []
    for chat in chats.values():
        request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
        card = await chat.reply(request, button="Approve")
        await chat.say("ana", "pending", under=request)
        await chat.reply(request, "Waiting for your decision")
        waiting.append((chat, request, card, card.buttons["Approve"]))

    await gateway.kill_and_restart(later="8d")

    async def reopen(chat, request, card, stale):
        await chat.until(lambda: "Expired" in card.text and [*card.buttons] == ["Reopen"])
        notice = await chat.reply(request, "expired without a decision")
        late = await chat.press("ana", card, stale)
        await chat.until(lambda: "has expired" in (late.toast or ""))
        await chat.tap("ben", card, "Reopen")
        await chat.tap("ana", await chat.reply(request, button="Approve", after=notice), "Approve")
        assert "Bring the bike in" in (await chat.reply(request, "Ana approved")).text

    for each in waiting:
        await reopen(*each)
    assert len(model.calls) == len(chats)


async def test_a_stranger_joins_and_a_second_bot_cannot_keep_us_talking(chats, model, gateway):
    model.always("triage", {"intent": "answer", "requests": [], "reply": "At nine."})
    await gateway.start()
    for chat in chats.values():
        await chat.say("otherbot", "when do we open?")
        await chat.say("eve", "when do we open?", where="direct")
        told = await chat.reply(chat.address("direct", "eve"), "pairing code")
        ask = await chat.reply(chat.address("direct", "ana"), button="Accept")
        assert re.search(r"code is (\w{8})", told.text)[1] in ask.text
        await chat.tap("ana", ask, "Accept")
        await chat.reply(told.address, "You have access now")

        answer = await chat.reply(await chat.say("eve", "when do we open?"), "At nine.")
        await chat.say("otherbot", "are you sure?", under=answer, mention=True)
        await chat.reply(await chat.say("ben", "whoami"), "You are Ben")
        assert chat.thread(answer) == [answer]
    assert len(model.calls) == len(chats)
