"""The outside world, translated: chat platforms and model servers."""
