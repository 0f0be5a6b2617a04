"""What a program was made from. Its binary keeps this, so that it can be built again."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class CompileRecipe:
    """One source with its options. Bytes are kept through `decode_bytewise`, for JSON's sake."""

    options: str
    """As the host gave them."""
    added_options: str
    """The user's `--build-options` at the time."""
    directory: str
    path: str = ""
    """The source's own file, if that was given."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """The embedded ones, by the names that include them."""
    include_paths: tuple[str, ...] = ()
    """Searched after those that the options name."""
    source: str = field(default="", repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)
    """As `Program.sources`."""


@dataclass(frozen=True)
class LinkRecipe:
    options: str
    inputs: "tuple[CompileRecipe | LinkRecipe, ...]"


Recipe = CompileRecipe | LinkRecipe


def compilations(recipe: Recipe) -> list[CompileRecipe]:
    if isinstance(recipe, CompileRecipe):
        return [recipe]
    return [compilation for each in recipe.inputs for compilation in compilations(each)]


def with_permanent_options(recipe: Recipe) -> Recipe:
    """The added options become the program's own, so that no later run takes them away."""
    if isinstance(recipe, LinkRecipe):
        return replace(recipe, inputs=tuple(map(with_permanent_options, recipe.inputs)))
    return replace(recipe, options=f"{recipe.options}\n{recipe.added_options}", added_options="")
