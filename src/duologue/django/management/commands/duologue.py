import argparse
import os
import sys
from typing import Any

from django.core.management.base import BaseCommand

from duologue.cli import app
from duologue.cli.options import DB_VARIABLE
from duologue.django import broker


class Command(BaseCommand):  # type: ignore[misc]
    help = "Runs a duologue command on the project's database: `run` for the handlers, `parked`, `peek`, and so on."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="With none, they are listed.")

    def handle(self, *_: str, words: list[str], **options: Any) -> None:
        if words[:1] == ["run"]:
            words = ["run", "duologue.django.worker:broker", *words[1:]]
        # In the environment, since the URL may hold a password. Worker processes must find the project as we did.
        os.environ.update({DB_VARIABLE: broker.engine.url, "PYTHONPATH": os.pathsep.join(sys.path)})
        if status := app.run(words):
            sys.exit(status)  # the command has said why
