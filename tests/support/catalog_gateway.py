"""Stands in front of the reference REST catalog, and adds what a hosted one has: a prefix, logins and vending."""

import json
from urllib.parse import parse_qs

from bench.s3_server import Proxy, Relay

TOKEN_PATH = "/v1/oauth/tokens"


def json_response(status, content):
    return status, {"Content-Type": "application/json"}, json.dumps(content).encode()


def error_response(status, kind, message=""):
    return json_response(status, {"error": {"code": status, "type": kind, "message": message}})


class GatewayRelay(Relay):
    def forward(self, headers, body):
        gateway = self.server
        if self.path == TOKEN_PATH:
            return gateway.issue_token({name: value for name, (value,) in parse_qs(body.decode()).items()})
        if not gateway.admits(self.command, self.path, headers, body):
            return error_response(401, "NotAuthorizedException", f"refused: {headers.get('authorization')}")
        if self.path.startswith("/v1/config"):
            return json_response(
                200, {"defaults": {}, "overrides": {"prefix": gateway.prefix} if gateway.prefix else {}}
            )
        if not self.path.startswith(f"/v1/{gateway.prefix}"):
            return error_response(404, "NotFoundException")
        if gateway.prefix:
            self.path = self.path.replace(f"/{gateway.prefix}/", "/", 1)
        status, response_headers, content = super().forward(headers, body)
        if status == 200 and "metadata" in (loaded := json.loads(content)):
            return json_response(200, loaded | gateway.added_to_table())
        return status, response_headers, content


class CatalogGateway(Proxy):
    def __init__(self, catalog):
        super().__init__(catalog.port)
        self.RequestHandlerClass = GatewayRelay
        self.prefix = ""
        self.tokens = None  # The bearer tokens that hold. None lets anyone in.
        self.client = None  # The id and the secret for which tokens are issued.
        self.token_seconds = 3600
        self.token_requests = []
        self.added_to_table = dict

    def admits(self, method, path, headers, body):
        return self.tokens is None or headers.get("authorization", "").removeprefix("Bearer ") in self.tokens

    def issue_token(self, form):
        self.token_requests.append(form)
        if (form.get("client_id"), form.get("client_secret")) != self.client:
            return json_response(401, {"error": "invalid_client"})
        token = f"issued-{len(self.token_requests)}"
        self.tokens.add(token)
        return json_response(200, {"access_token": token, "token_type": "bearer", "expires_in": self.token_seconds})
