"""Every command in the manual runs and prints what the manual shows, and every link leads somewhere."""

import asyncio
import contextlib
import json
import re
import socket
import subprocess
from urllib.parse import unquote

import httpx
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from docs.pages import Reader, blocks, matches, prose
from support import REPO
from support.catalog_gateway import CatalogGateway

MANUAL = ["README.md", *sorted(str(path.relative_to(REPO)) for path in (REPO / "docs").rglob("*.md"))]
MANUAL = [page for page in MANUAL if not page.startswith("docs/internals/")]
WITH_EXAMPLES = [page for page in MANUAL if any(block.language in ("console", "pycon") for block in blocks(page))]

PACKAGES, SERVING = "docs/guides/validating-data-packages.md", "docs/guides/serving.md"
S3, SPARK = "docs/guides/s3.md", "docs/guides/spark.md"
DEPLOYING, BI_TOOLS = "docs/guides/deploying.md", "docs/guides/bi-tools.md"
LAKEHOUSE = "docs/guides/lakehouse.md"
WITH_OWN_TESTS = ("README.md", PACKAGES, SERVING, DEPLOYING, BI_TOOLS, S3, SPARK, LAKEHOUSE)

# An `sh` block builds or installs, which no page's test can afford to do. Each of its lines is run elsewhere: by the
# file named here, which must hold the text beside it.
RUN_ELSEWHERE = {
    "./dev demo": ("tests/install/test_install.py", "examples/demo.sh"),
    'export PATH="$PWD/build/bin:$PATH"': ("dev", "export PATH=$build/bin:"),
    "./dev test": (".ci/run", "./dev test"),
    'pip install "$(./dev wheel)"': (".ci/run", "STIPULE_WHEEL=$(./dev wheel)"),
    # `./dev install` takes these two steps.
    "micromamba create -y -n stipule -c conda-forge -f env/build.txt": ("dev", '--file "$repo/env/$name.txt"'),
    'pip install "git+file://$PWD"': ("dev", '"git+file://$repo"'),
    "./dev install": (".ci/run", "STIPULE_INSTALLED=$(./dev install)"),
    "./dev build": (".ci/run", "./dev test"),  # which builds first
    "./dev exec cmake --install": ("tests/install/test_install.py", '"cmake", "--install"'),
    "./dev exec cmake -S examples/embed": ("tests/install/test_install.py", '"cmake", "-S", REPO / "examples/embed"'),
    "./dev exec cmake --build": ("tests/install/test_install.py", '"cmake", "--build"'),
}


def free_ports(*shown):
    """Maps each port that a page shows to one that is free."""
    with contextlib.ExitStack() as stack:
        spares = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in shown]
        return {port: str(spare.getsockname()[1]) for port, spare in zip(shown, spares, strict=True)}


@pytest.mark.filterwarnings("ignore::stipule.dataset.OutOfSyncWarning")
@pytest.mark.parametrize("page", [page for page in WITH_EXAMPLES if page not in WITH_OWN_TESTS])
def test_a_page(page, tmp_path):
    Reader(tmp_path).follow(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", BI_TOOLS])
def test_a_page_that_uses_psql(page, tmp_path):
    Reader(tmp_path, free_ports("8000", "5433")).follow(page)


@pytest.mark.slow
def test_the_packages_guide(tmp_path):
    Reader(tmp_path, free_ports("8080")).follow(PACKAGES)


@pytest.mark.slow
def test_the_deploying_guide(tmp_path):
    Reader(tmp_path, free_ports("8443", "8815")).follow(DEPLOYING)


@pytest.mark.slow
def test_the_s3_guide(tmp_path, minio, bucket):
    Reader(tmp_path, {"s3://lake/": f"s3://{bucket}/"}, minio.environment).follow(S3)


@pytest.mark.slow
@pytest.mark.xdist_group("lakehouse")
def test_the_lakehouse_guide(tmp_path, minio, rest_catalog):
    with CatalogGateway(rest_catalog) as gateway:
        gateway.tokens = {"my-token"}
        own = {"https://catalog.example.org": gateway.endpoint, "CATALOG_EXAMPLE_ORG": "127_0_0_1"}
        Reader(tmp_path, own, minio.environment).follow(LAKEHOUSE)


@pytest.mark.slow
@pytest.mark.xdist_group("spark")
def test_the_spark_guide(tmp_path, spark):
    Reader(tmp_path, names={"spark": spark}).follow(SPARK)


async def ask_over_mcp(entry, reader):
    async with contextlib.AsyncExitStack() as stack:
        if "command" in entry:
            transport = stdio_client(StdioServerParameters(**entry, cwd=reader.folder, env=reader.environment))
        else:
            headers = {
                name: text.replace("TOKEN", reader.environment["TOKEN"]) for name, text in entry["headers"].items()
            }
            client = await stack.enter_async_context(httpx.AsyncClient(headers=headers, trust_env=False))
            transport = streamable_http_client(entry["url"], http_client=client)
        receiving, sending, *_ = await stack.enter_async_context(transport)
        session = await stack.enter_async_context(ClientSession(receiving, sending))
        await session.initialize()
        result = await session.call_tool("query", {"sql": 'SELECT order_id FROM "shop/orders" ORDER BY 1'})
        return re.findall(r"\b100\d\b", json.dumps(json.loads(result.content[0].text)["rows"]))


@pytest.mark.slow
def test_the_serving_guide(tmp_path):
    reader, answers = Reader(tmp_path, free_ports("8000", "8815")), {}
    for block in reader.steps(SERVING):
        if block.title == "mcp.json":
            for name, entry in json.loads((reader.folder / block.title).read_text())["mcpServers"].items():
                answers[name] = asyncio.run(ask_over_mcp(entry, reader))
    assert answers == {"local": ["1001", "1004"], "served": ["1001", "1004"]}


@pytest.mark.parametrize("page", MANUAL)
def test_no_command_goes_unrun(page):
    assert "```" not in prose(page)
    for block in blocks(page):
        place = f"{page}:{block.line}"
        if block.language == "sh":
            for line in block.text.splitlines():
                known = [runner for command, runner in RUN_ELSEWHERE.items() if f"{line} ".startswith(f"{command} ")]
                assert known, f"{place}: nothing runs `{line}`; put it in a console block"
                assert all(text in (REPO / file).read_text() for file, text in known), f"{place}: {line}"
        elif block.language not in ("console", "pycon"):
            assert block.language in ("yaml", "json", "csv", "text"), f"{place}: nothing runs this block"
            assert not re.search(r"^(\$|>>>|stipule|\./dev) ", block.text, re.MULTILINE), place


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{count}" if (count := names[:i].count(name)) else name for i, name in enumerate(names)}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [unquote(target).partition("#")[::2] for target in targets if not re.match(r"[a-z]+:", target)]


def test_every_link_resolves():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    pages = subprocess.run(listing, cwd=REPO, capture_output=True, text=True, check=True).stdout.splitlines()
    assert set(MANUAL) <= set(pages)
    broken = []
    for page in pages:
        for path, anchor in links(page):
            target = (REPO / page).parent / path if path else REPO / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    listed = {f"docs/{path}" for path, _ in links("docs/README.md")}
    assert set(MANUAL) - listed == {"README.md", "docs/README.md"}


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a ... c\n", "a b c\n", True),
        ("a\n...\nd\n", "a\nb\nc\nd\n", True),
        ("a ... c\n", "a b\nb c\n", False),
        ("a\n", "a\nb\n", False),
        ("", "a\n", False),
        ("1.5\n", "125\n", False),
    ],
)
def test_only_an_ellipsis_matches_loosely(shown, printed, expected):
    assert matches(shown, printed) == expected


@pytest.mark.parametrize(
    "example", ["console\n$ echo a\nb", "console\n$ false", "console\n$ true  # exits with 1", "pycon\n>>> 1\n2"]
)
def test_a_wrong_example_fails(example, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```{example}\n```\n")
    with pytest.raises(AssertionError, match=r"page\.md"):
        Reader(tmp_path).follow(str(page))
