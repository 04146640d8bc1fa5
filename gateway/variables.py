"""Every environment variable that the code reads. A key may name several, with spaces between."""

from gateway.platforms import PLATFORMS


def _tokens_of(name: str) -> tuple[str, str]:
    tokens, title = PLATFORMS[name].TOKENS, PLATFORMS[name].CAPABILITIES.title
    switch = "Together they switch" if len(tokens) > 1 else "Switches"
    return " ".join(tokens), f"{switch} [{title}]({name}.md) on."


VARIABLES = {
    "The gateway": {
        "COUNTERSIGN_HOME": "The home folder. Default: `~/.countersign`. Not read from `.env`.",
        "COUNTERSIGN_LISTEN": "The web server's `HOST:PORT`. Default: `127.0.0.1:8470`.",
        "COUNTERSIGN_PUBLIC_URL": "The base of links. WhatsApp, SMS and LINE need it. Default: the "
        "listening address.",
        "COUNTERSIGN_DATABASE_URL": "A `postgresql://` URL. Default: SQLite, in the home folder.",
        "COUNTERSIGN_TAKEOVER_AFTER": "On PostgreSQL, how long a process may be silent before "
        "another takes over its work. From `2s` to `1h`. Default: `15s`.",
        "COUNTERSIGN_METRICS_TOKEN": "The bearer token for `/metrics`, which is closed without "
        "one, and for the reasons in `/readyz`.",
        "COUNTERSIGN_LOG_LEVEL": "`debug`, `info`, `warning` or `error`. Default: `info`.",
        "COUNTERSIGN_LOG_FORMAT": "`text` or `json`. Default: `text`.",
        "NO_COLOR": "When set, nothing is printed in colour. Not read from `.env`.",
        "COUNTERSIGN_CLOCK_OFFSET": "A duration that is added to the clock, for tests.",
        "VISUAL EDITOR": "Edits drafts in a terminal. Default: `vi`. Not read from `.env`.",
    },
    "On another machine": {
        "COUNTERSIGN_URL COUNTERSIGN_TOKEN": "A gateway's address, and a "
        "[token](http-api.md#tokens) of its. With both, `request`, `hook` and `mcp` ask that "
        "gateway, and need no home folder. Not read from `.env`.",
    },
    "Chats": {
        **dict(map(_tokens_of, PLATFORMS)),
        " ".join(f"{name.upper()}_ALLOWED_USERS" for name in PLATFORMS): "User ids, with commas "
        "between them. Each is a member and an approver, unless `people` lists them.",
        "SLACK_API_URL": "For a proxy. Ends in `/api/`.",
        "TELEGRAM_API_URL": "The root of a proxy, or of your own Bot API server run without "
        "`--local`. Default: `https://api.telegram.org`.",
        "DISCORD_API_URL": "For a proxy. Ends in `/api/v10`.",
        "DISCORD_GATEWAY_URL": "For a proxy. Default: what the API server names.",
        "WHATSAPP_API_URL": "For a proxy, or another version of the API. Default: "
        "`https://graph.facebook.com/v23.0`.",
        "WHATSAPP_TEMPLATE": "An approved template, as `NAME:LANGUAGE`, that asks a person to "
        "write when [a post cannot reach them](whatsapp.md#the-24-hours).",
        "LINE_API_URL": "The root of a proxy, for files too. Default: `https://api.line.me`, and "
        "`https://api-data.line.me` for files.",
        "TWILIO_API_URL": "The root of a proxy, or of a region. Default: `https://api.twilio.com`.",
    },
    "The model": {
        "COUNTERSIGN_MODEL_URL": "The [model's server](models.md), ending in `/v1`. With no model, "
        "the offline responder serves.",
        "HERMES_API_BASE": "Read when `COUNTERSIGN_MODEL_URL` is unset.",
        "COUNTERSIGN_MODEL": "The model's name, as that server spells it.",
        "COUNTERSIGN_MODEL_KEY": "The key, if the server needs one.",
        "ANTHROPIC_WORKSPACE_ID": "For an Anthropic key that spans several workspaces.",
    },
    "Voice notes": {
        "COUNTERSIGN_TRANSCRIPTION_URL COUNTERSIGN_TRANSCRIPTION_MODEL "
        "COUNTERSIGN_TRANSCRIPTION_KEY": "An OpenAI-compatible transcription server.",
        "COUNTERSIGN_WHISPER": "Without such a server, the Whisper model to run on this machine.",
    },
    "Sandboxes": {
        "DOCKER_HOST": "The socket of the [`docker` sandbox](sandboxes.md#docker-and-podman), "
        "such as `unix:///var/run/docker.sock`.",
        "DOCKER_TLS_VERIFY DOCKER_CERT_PATH": "For a `tcp://` address: `1`, and the folder with "
        "`ca.pem`, `cert.pem` and `key.pem`.",
        "MODAL_TOKEN_ID MODAL_TOKEN_SECRET": "For the `modal` sandbox.",
        "MODAL_ENVIRONMENT": "Default: the workspace's own.",
        "DAYTONA_API_KEY": "For the `daytona` sandbox.",
        "VERCEL_TOKEN VERCEL_TEAM_ID VERCEL_PROJECT_ID": "For the `vercel` sandbox.",
        "VERCEL_REGION": "Where its sandboxes run. Default: Vercel's choice.",
        "VERCEL_SANDBOX_TELEMETRY_DISABLED": "The gateway always sets this to `1`.",
        "MODAL_SERVER_URL DAYTONA_V2_API_URL VERCEL_API_URL": "The root of a proxy to that "
        "service, or of a regional endpoint.",
    },
    "Tools": {
        "COUNTERSIGN_CHROMIUM": "Chromium or Chrome. Default: found on `PATH`.",
        "TAVILY_API_KEY": "`web_search` with Tavily.",
        "SEARXNG_URL": "`web_search` with this SearXNG server, if Tavily has no key. Its "
        "`search.formats` must include `json`. It needs no entry in `network.allow`.",
        "COUNTERSIGN_VISION_URL COUNTERSIGN_VISION_MODEL COUNTERSIGN_VISION_KEY": "An "
        "OpenAI-compatible server for `vision_analyze`.",
        "GEMINI_API_KEY GEMINI_MODEL": "Without such a server, `vision_analyze` with Gemini. "
        "Default model: `gemini-flash-latest`.",
        "COUNTERSIGN_IMAGE_URL COUNTERSIGN_IMAGE_MODEL COUNTERSIGN_IMAGE_KEY": "An "
        "OpenAI-compatible server for `image_generate`.",
        "COUNTERSIGN_SPEECH_URL COUNTERSIGN_SPEECH_MODEL COUNTERSIGN_SPEECH_KEY "
        "COUNTERSIGN_SPEECH_VOICE": "An OpenAI-compatible server for `text_to_speech`. Default "
        "voice: `alloy`.",
        "ELEVENLABS_API_KEY ELEVENLABS_MODEL ELEVENLABS_VOICE": "Without such a server, "
        "`text_to_speech` with ElevenLabs. The voice is an id, and has no default. Default model: "
        "`eleven_multilingual_v2`.",
        "TIINGO_API_KEY": "`price_series_lookup` asks Tiingo for a symbol that has no file.",
        "TAVILY_API_URL GEMINI_API_URL ELEVENLABS_API_URL": "The root of a proxy to that "
        "provider. Tavily's default: `https://api.tavily.com`.",
    },
}
