"""Tavily and SearXNG on loopback. Put `env` into the settings, and fill `results`.

A result has `title`, `url` and `content`.
"""

from aiohttp import web

from tests.fakes.server import FakeServer

TIME_RANGES = ("day", "week", "month", "year")


class FakeTavily(FakeServer):
    key = "tvly-test-key"

    def __init__(self, results=()):
        self.results = list(results)
        self.searches = []
        self.credits = 1000

    @property
    def env(self):
        return {"TAVILY_API_KEY": self.key, "TAVILY_API_URL": self.url}

    def routes(self, router):
        router.add_post("/search", self._search)

    async def _search(self, request):
        def refuse(status, error):
            return web.json_response({"detail": {"error": error}}, status=status)

        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return refuse(401, "Unauthorized: missing or invalid API key.")
        search = await request.json()
        query, count = search.get("query", ""), search.get("max_results", 5)
        if not query.strip():
            return refuse(400, "Query is missing.")
        if len(query) > 400:
            return refuse(400, "Query is too long. Max query length is 400 characters.")
        if not 0 <= count <= 20 or search.get("time_range", "day") not in TIME_RANGES:
            return refuse(400, "Invalid parameter.")
        if not self.credits:
            return refuse(432, "This request exceeds your plan's set usage limit.")
        self.credits -= 1
        self.searches.append(search)
        results = [{"score": 0.9, "raw_content": None, **hit} for hit in self.results[:count]]
        return web.json_response({"query": query, "results": results, "response_time": 0.1})


class FakeSearxng(FakeServer):
    def __init__(self, results=()):
        self.results = list(results)
        self.searches = []
        self.formats = ["html", "json"]
        self.unresponsive_engines = []

    @property
    def env(self):
        return {"SEARXNG_URL": self.url}

    def routes(self, router):
        router.add_get("/search", self._search)

    async def _search(self, request):
        search = dict(request.query)
        if search.get("format", "html") not in self.formats:
            return web.Response(status=403, text="<h1>Forbidden</h1>", content_type="text/html")
        if search.get("format") != "json":
            return web.Response(text="<h1>SearXNG</h1>", content_type="text/html")
        if not search.get("q"):
            return web.json_response({"error": "No query"}, status=400)
        if search.get("time_range", "day") not in TIME_RANGES:
            return web.json_response({"error": "Invalid value for time_range"}, status=400)
        self.searches.append(search)
        return web.json_response(
            {
                "query": search["q"],
                "results": [{"engine": "brave", "publishedDate": None, **r} for r in self.results],
                "unresponsive_engines": self.unresponsive_engines,
            }
        )
