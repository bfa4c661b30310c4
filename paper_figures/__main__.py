"""`python -m paper_figures`."""

from pathlib import Path

import click

from paper_figures.plate import FOLDERS, load_plate
from validation.claim import RESULTS

_FOLDER = click.Path(file_okay=False, path_type=Path)


def _name(given: str) -> str:
    """A figure's name, from that or from its number in the first paper."""
    for name in FOLDERS:
        if given == name or name.startswith(f"fig{given.removeprefix('fig'):0>2}-"):
            return name
    raise click.UsageError(f"no figure is called {given!r}; choose from {', '.join(FOLDERS)}")


@click.command(epilog="\b\nFigures:\n" + "\n".join(f"  {name}" for name in FOLDERS))
@click.argument("figures", nargs=-1, metavar="[FIGURE]...")
@click.option("--out", type=_FOLDER, default="figures", show_default=True, help="Where to write them.")
@click.option("--results", type=_FOLDER, default=RESULTS, help="The folder of records; by default the committed ones.")
@click.option("--gallery", type=_FOLDER, help="Also write figures.md and small copies in images/ to this folder.")
def main(figures: tuple[str, ...], out: Path, results: Path, gallery: Path | None) -> None:
    """Draw the given figures, or all, as PNG and PDF. FIGURE is a name, or a number in the first paper."""
    names, failures = [_name(given) for given in figures] or list(FOLDERS), []
    from paper_figures.gallery import gallery_page
    from paper_figures.render import save_plate, save_preview

    try:
        for folder in (out, gallery / "images") if gallery else (out,):
            folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            try:
                save_plate(load_plate(name), results, out / name)
            except FileNotFoundError as error:
                failures.append(f"{name}: {error}")
                continue
            click.echo(out / f"{name}.png")
            if gallery:
                save_preview(out / f"{name}.png", gallery / "images" / f"{name}.png")
        if failures:
            raise click.ClickException("\n".join(failures))
        if gallery:
            (gallery / "figures.md").write_text(gallery_page(results), encoding="utf-8")
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
