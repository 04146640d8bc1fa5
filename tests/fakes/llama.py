"""A real llama.cpp server on loopback, with a tiny model. The first use stores about 1.2 GB."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest

from tests.fakes.server import until

CACHE = Path.home() / ".cache" / "countersign" / "llama"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERSION_PACKAGES = ["gguf", "huggingface_hub", "ml_dtypes", "safetensors"]
KEY = "llama-test-key-0123456789"


@dataclass(frozen=True)
class Llama:
    url: str

    @property
    def env(self):
        return {
            "COUNTERSIGN_MODEL_URL": f"{self.url}/v1",
            "COUNTERSIGN_MODEL": "smollm2",
            "COUNTERSIGN_MODEL_KEY": KEY,
        }


@asynccontextmanager
async def llama_server(context=4096):
    program, weights = _program(), await asyncio.to_thread(_weights)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    llama = Llama(f"http://127.0.0.1:{port}")
    log = CACHE / "server.log"
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context} --threads 1 --api-key {KEY}"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            program, "--model", weights, *options.split(), stdout=output, stderr=output
        )
    try:
        await until(lambda: _is_healthy(llama), log.read_text)
        yield llama
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def _is_healthy(llama):
    with suppress(aiohttp.ClientConnectionError):
        async with aiohttp.request("GET", f"{llama.url}/health") as reply:
            return reply.status == 200
    return False


def _program():
    prefix = CACHE / "program"
    search_path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
    if found := shutil.which("llama-server", path=search_path):
        return found
    if not shutil.which("micromamba"):
        pytest.skip("Needs llama-server: conda install -c conda-forge llama.cpp")
    _run("micromamba", "create", "--yes", "--prefix", prefix, "-c", "conda-forge", "llama.cpp")
    return prefix / "bin" / "llama-server"


def _weights():
    weights = CACHE / "smollm2.gguf"
    if not weights.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # The converter's packages stay out of the project's environment.
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            scratch = Path(folder)
            python = scratch / "venv" / "bin" / "python"
            _run(sys.executable, "-m", "venv", scratch / "venv")
            _run(python, "-m", "pip", "install", "--quiet", "--no-compile", *CONVERSION_PACKAGES)
            _run(python, Path(__file__).with_name("llama_weights.py"), REPOSITORY, scratch)
            (scratch / "model.gguf").rename(weights)
    return weights


def _run(*command):
    subprocess.run(command, check=True)
