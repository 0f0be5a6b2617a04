"""What the PowerPC 440 and 450 of Blue Gene/L and /P have that capstone does not know.

The FP2 ("double hummer") opcodes are those on which the disassemblers of ROSE, Dyninst and an LLVM
port agree, or that a listing from IBM's compiler confirms: tests/fixtures/fp2 has the sources.
"""

# (primary opcode, form, operands): each mnemonic with its extended opcode.
_FP2 = {
    (0, "A", "FRT,FRA,FRC"): ("fpmul=8 fxmul=9 fxpmul=10 fxsmul=11"),
    (0, "A", "FRT,FRA,FRB"): ("fpadd=12 fpsub=13"),
    (0, "A", "FRT,FRB"): ("fpre=14 fprsqrte=15"),
    (0, "A", "FRT,FRA,FRC,FRB"): (
        "fpsel=5 fpmadd=16 fxmadd=17 fxcpmadd=18 fxcsmadd=19 fpnmadd=20 fxnmadd=21 fxcpnmadd=22 "
        "fxcsnmadd=23 fpmsub=24 fxmsub=25 fxcpmsub=26 fxcsmsub=27 fpnmsub=28 fxnmsub=29 "
        "fxcpnmsub=30 fxcsnmsub=31"
    ),
    (4, "A", "FRT,FRA,FRC,FRB"): (
        "fxcpnpma=24 fxcsnpma=25 fxcpnsma=26 fxcsnsma=27 fxcxma=28 fxcxnpma=29 fxcxnsma=30 "
        "fxcxnms=31"
    ),
    (0, "X", "FRT,FRB"): (
        "fpmr=32 fpabs=96 fpneg=160 fprsp=192 fpnabs=224 fsmr=288 fsabs=352 fsneg=416 "
        "fsnabs=480 fxmr=544 fpctiw=576 fpctiwz=704 fsmtp=800 fsmfp=928"
    ),
    (0, "X", "BF,FRA,FRB"): ("fscmp=320"),
    (31, "X", "FRT,RA,RB"): (
        "lfssx=142 lfssux=174 lfsdx=206 lfsdux=238 lfxsx=270 lfxsux=302 lfxdx=334 lfxdux=366 "
        "lfpsx=398 lfpsux=430 lfpdx=462 lfpdux=494 stfpiwx=526 stfssx=654 stfssux=686 "
        "stfsdx=718 stfsdux=750 stfxsx=782 stfxsux=814 stfxdx=846 stfxdux=878 stfpsx=910 "
        "stfpsux=942 stfpdx=974 stfpdux=1006"
    ),
}
# The integer multiply-accumulate instructions, all under primary opcode 4.
_MULTIPLY_ACCUMULATE = (
    "macchw=172 macchws=236 macchwsu=204 macchwu=140 machhw=44 machhws=108 machhwsu=76 machhwu=12 "
    "maclhw=428 maclhws=492 maclhwsu=460 maclhwu=396 nmacchw=174 nmacchws=238 nmachhw=46 "
    "nmachhws=110 nmaclhw=430 nmaclhws=494 mulchw=168 mulchwu=136 mulhhw=40 mulhhwu=8 mullhw=424 "
    "mullhwu=392"
)
# operand: (prefix, position of its lowest bit, mask)
_FIELDS = {
    "FRT": ("f", 21, 31),
    "FRA": ("f", 16, 31),
    "FRB": ("f", 11, 31),
    "FRC": ("f", 6, 31),
    "RT": ("r", 21, 31),
    "RA": ("r", 16, 31),
    "RB": ("r", 11, 31),
    "BF": ("cr", 23, 7),
}


def _by_number(entries: str) -> dict[int, str]:
    return {int(number): name for name, number in (each.split("=") for each in entries.split())}


_FP2_OPCODES = {
    (primary, form, number): (name, operands)
    for (primary, form, operands), entries in _FP2.items()
    for number, name in _by_number(entries).items()
}
_MULTIPLY_OPCODES = _by_number(_MULTIPLY_ACCUMULATE)


def decode(word: int) -> str | None:
    """The text of an instruction, or None if it is not in this module's tables.

    The primary opcode is the top 6 bits, and the lowest is Rc (record). Above Rc lies the extended
    opcode: 5 bits in the A form, 10 in the X form, and 9 and then OE (overflow) in the XO form.
    """
    primary, record = word >> 26, word & 1
    found = _FP2_OPCODES.get((primary, "A", word >> 1 & 31)) or _FP2_OPCODES.get(
        (primary, "X", word >> 1 & 1023)
    )
    if found and not record:
        return _text(*found, word)
    name, overflow = _MULTIPLY_OPCODES.get(word >> 1 & 511), word >> 10 & 1
    if primary == 4 and name and not (overflow and name.startswith("mul")):
        if overflow:
            name += "o"
        if record:
            name += "."
        return _text(name, "RT,RA,RB", word)
    return None


def _text(mnemonic: str, operands: str, word: int) -> str:
    fields = (_FIELDS[operand] for operand in operands.split(","))
    values = (f"{prefix}{word >> shift & mask}" for prefix, shift, mask in fields)
    return f"{mnemonic} {','.join(values)}"
