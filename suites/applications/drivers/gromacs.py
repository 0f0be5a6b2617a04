"""GROMACS moves a box of water, with non-bonded forces and PME on the device, then on the CPU."""

import re
from pathlib import Path

from suites.applications.comparison import compare, relative
from suites.applications.workspace import fresh_home, run

_TOPOLOGY = """\
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spc.itp"

[ system ]
Water

[ molecules ]
"""
_PARAMETERS = """\
nsteps = 5
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
nstcalcenergy = 5
nstlog = 5
"""
_COLUMN = 15
_NONBONDED = "nbnxn_kernel_ElecEw_VdwLJCombGeom_VF_opencl"
_KERNELS = {
    "Potential": _NONBONDED,
    "LJ (SR)": _NONBONDED,
    "Coulomb (SR)": _NONBONDED,
    "Coul. recip.": "pmeSolveXYZEnergyKernelA",
    "Kinetic En.": "pmeGatherKernelSingle",
}
"""For each energy that is compared, a kernel that it depends on."""
_TOLERANCE = 3e-5
# It otherwise refuses a device that it has not been tested on.
_ANY_DEVICE = {"GMX_GPU_DISABLE_COMPATIBILITY_CHECK": "1"}


def prepare() -> None:
    Path("topol.top").write_text(_TOPOLOGY)
    Path("grompp.mdp").write_text(_PARAMETERS)
    run("gmx solvate -cs spc216 -box 1.9 -p topol.top -o conf.gro")
    run("gmx grompp -maxwarn 3")


def energies(hardware: str) -> dict[str, list[float]]:
    """Each energy in kJ/mol, at the first step and the last."""
    tasks = f"-nb {hardware} -pme {hardware} -ntmpi 1 -ntomp 1 -pin off"
    run(f"gmx -nobackup mdrun {tasks} -g {hardware}.log", _ANY_DEVICE)
    steps = Path(f"{hardware}.log").read_text().partition("A V E R A G E S")[0]
    series: dict[str, list[float]] = {}
    for names, values in re.findall(r"Energies \(kJ/mol\)\n(.*)\n(.*)\n", steps):
        for column, value in enumerate(values.split()):
            name = names[column * _COLUMN : (column + 1) * _COLUMN].strip()
            series.setdefault(name, []).append(float(value))
    return series


def main() -> None:
    prepare()
    result, reference = energies("gpu"), energies("cpu")
    print(f"Potential: {result['Potential']} on the device, {reference['Potential']} on the CPU")
    for name, kernel in _KERNELS.items():
        compare(name, kernel, result[name], reference[name], _TOLERANCE, relative)


if __name__ == "__main__":
    with fresh_home():
        main()
