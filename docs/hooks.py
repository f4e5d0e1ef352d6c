"""For MkDocs: the README as the home page, and the reference from the package's public names."""

from pathlib import Path
from types import ModuleType
from typing import Any

from mkdocs.structure.files import File, Files

import hsiscale


def on_files(files: Files, config: Any) -> Files:
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    home = readme.replace("](docs/", "](").replace("[MIT licence](LICENSE)", "MIT licence")
    files.append(File.generated(config, "index.md", content=home))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "reference.md":
        return markdown
    members = {name: getattr(hsiscale, name) for name in hsiscale.__all__}
    families = {name: each for name, each in members.items() if isinstance(each, ModuleType)}
    parts = [
        markdown,
        "## hsiscale",
        *(_entry(name, members[name]) for name in members if name not in families),
    ]
    for family, module in families.items():
        parts += [f"## hsiscale.{family}", module.__doc__ or ""]
        parts += [_entry(f"{family}.{name}", getattr(module, name)) for name in module.__all__]
    return "\n\n".join(parts)


def _entry(name: str, member: Any) -> str:
    path = f"{member.__module__}.{member.__qualname__}"
    return f"::: {path}\n    options: {{heading: hs.{name}, toc_label: {name}}}"
