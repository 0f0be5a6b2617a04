"""OpenMM moves a box of water with PME, on its OpenCL platform and on its Reference platform."""

from dataclasses import dataclass

import openmm
from openmm import app, unit

from suites.applications.comparison import Values, compare, relative
from suites.applications.workspace import fresh_home

_STEPS = 5
_STEP_PICOSECONDS = 0.001
_FIRST_DEVICE = {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"}


@dataclass(frozen=True)
class Snapshot:
    energy: float
    forces: Values
    velocities: Values


def snapshot(context: openmm.Context) -> Snapshot:
    state = context.getState(energy=True, forces=True, velocities=True)
    quantities = state.getPotentialEnergy(), state.getForces(True), state.getVelocities(True)
    return Snapshot(*(value.value_in_unit_system(unit.md_unit_system) for value in quantities))


def simulate(
    system: openmm.System, positions: unit.Quantity, platform: str, properties: dict[str, str]
) -> tuple[Snapshot, Snapshot]:
    """The state before and after the steps."""
    integrator = openmm.VerletIntegrator(_STEP_PICOSECONDS)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatform(platform), properties)
    context.setPositions(positions)
    start = snapshot(context)
    integrator.step(_STEPS)
    return start, snapshot(context)


def main() -> None:
    force_field = app.ForceField("tip3p.xml")
    water = app.Modeller(app.Topology(), [])
    water.addSolvent(force_field, boxSize=openmm.Vec3(1.5, 1.5, 1.5))
    system = force_field.createSystem(water.topology, app.PME, nonbondedCutoff=0.7)
    results = simulate(system, water.positions, "OpenCL", _FIRST_DEVICE)
    references = simulate(system, water.positions, "Reference", {})
    for when, ours, theirs in zip(("first", "last"), results, references, strict=True):
        compare(f"{when} energy", "gridEvaluateEnergy", ours.energy, theirs.energy, 1e-4, relative)
        compare(f"{when} forces", "computeNonbonded", ours.forces, theirs.forces, 1e-4, relative)
    ours, theirs = results[-1], references[-1]
    compare(
        "velocities", "integrateVerletPart2", ours.velocities, theirs.velocities, 1e-4, relative
    )


if __name__ == "__main__":
    with fresh_home():
        main()
