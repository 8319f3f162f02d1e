"""Asks the same questions of the release that wrote a fixture, and of the current build."""

from contextlib import nullcontext

from support.serving import serving

# Iceberg stores absolute URLs, so the bucket's name is part of the fixture.
BUCKET = "released"


def ask_command(ws, words):
    """The rows of a query, the JSON report of any other command, or the kind of error."""
    outcome = ws.run(*words, "--json", code=(0, 1, 2))
    if outcome.code != 0 and "error" in outcome.json:
        return {"error": outcome.json["error"]["kind"]}
    return outcome.rows if words[0] == "query" else outcome.json


def ask_server(server, token, sql):
    """The rows of a query, or the HTTP status."""
    response = server.query(token, sql)
    if response.status_code != 200:
        return {"status": response.status_code}
    return [list(row.values()) for row in response.json()["rows"]]


def ask(ws, questions, tokens):
    """Each question has the words of a `command`, or else the name of a `token` and its `sql`."""
    with serving(ws) if any("token" in each for each in questions) else nullcontext() as server:
        return [
            ask_server(server, tokens[each["token"]], each["sql"])
            if "token" in each
            else ask_command(ws, each["command"])
            for each in questions
        ]
