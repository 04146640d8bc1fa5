"""countersign slack-manifest"""

from gateway.cli.shell import new_app
from gateway.console import print_json

app = new_app()


@app.command()
def slack_manifest() -> None:
    """Print the manifest to paste under "From a manifest" at api.slack.com/apps."""
    from adapters.slack.manifest import manifest

    print_json(manifest())
