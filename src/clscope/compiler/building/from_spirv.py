"""The front end's work for a program that comes as SPIR-V."""

import hashlib

from clscope.charsets import decode_text
from clscope.compiler.building import build_cache
from clscope.compiler.frontend.clang import BuildError
from clscope.compiler.frontend.spirv import translator
from clscope.compiler.frontend.spirv.adapting import adapt
from clscope.compiler.frontend.spirv.listing import listing_name
from clscope.compiler.frontend.spirv.words import InvalidModule, SpirvModule
from clscope.compiler.ir.tokens import IRError
from clscope.compiler.program import WITHOUT_LINES, WITHOUT_SOURCE_SHAPE


def translate(data: bytes, inputs: build_cache.Inputs) -> tuple[str, str, dict[str, str]]:
    """Returns the IR, the build log, and the text of each source file that is at hand."""
    name = listing_name(hashlib.sha256(data).hexdigest())
    try:
        adapted = adapt(translator.translate(SpirvModule(data)), name)
    except InvalidModule as error:
        raise BuildError(f"error: {error.message}\n") from None
    except IRError as error:
        problem = f"error: the SPIR-V uses something that is not supported: {error.message}\n"
        raise BuildError(problem) from None
    contents = {file: inputs.read(file) for file in adapted.files}
    texts = {file: decode_text(data) for file, data in contents.items() if data is not None}
    notes = [WITHOUT_SOURCE_SHAPE] if adapted.is_optimised else []
    if adapted.listing:
        texts[name] = adapted.listing
        notes.append(WITHOUT_LINES)
    return adapted.ir, "".join(f"note: {each}\n" for each in notes), texts
