"""An OpenAI-compatible transcription server."""

from aiohttp import web

from tests.fakes.server import FakeServer

FORMATS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")


class FakeTranscription(FakeServer):
    """It "hears" the bytes after b"OggS". `statuses` are answered first, one a request."""

    key = "fake-transcription-key"

    def __init__(self):
        self.statuses = []

    @property
    def env(self):
        return {
            "COUNTERSIGN_TRANSCRIPTION_URL": f"{self.url}/v1",
            "COUNTERSIGN_TRANSCRIPTION_MODEL": "fake-ears",
            "COUNTERSIGN_TRANSCRIPTION_KEY": self.key,
        }

    def routes(self, router):
        router.add_post("/v1/audio/transcriptions", self._transcribe)

    async def _transcribe(self, request):
        form = await request.post()
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return _error(401, "Incorrect API key provided.")
        if self.statuses:
            return _error(self.statuses.pop(0), "Not now.")
        if not form.get("model") or form["file"].filename.rpartition(".")[2] not in FORMATS:
            return _error(400, "Invalid file format.")
        return web.json_response({"text": form["file"].file.read().removeprefix(b"OggS").decode()})


def _error(status, message):
    body = {"error": {"message": message}}
    return web.json_response(body, status=status, headers={"Retry-After": "0"})
