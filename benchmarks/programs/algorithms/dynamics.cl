// Lennard-Jones atoms in a periodic box, with neighbour lists.

typedef struct {
    float4 position, velocity, force;
} Atom;

__kernel void move_atoms(__global Atom *atoms, float dt)
{
    __global Atom *atom = &atoms[get_global_id(0)];
    atom->velocity += dt * atom->force;
    atom->position += dt * atom->velocity;
}

__kernel void find_forces(__global Atom *atoms, __global const int *neighbours, int count,
                          float box, float cutoff2)
{
    int i = get_global_id(0), n = get_global_size(0);
    float4 here = atoms[i].position, force = 0;
    for (int k = 0; k < count; k++) {
        float4 d = here - atoms[neighbours[k * n + i]].position;
        d -= box * rint(d / box);
        float r2 = d.x * d.x + d.y * d.y + d.z * d.z;
        if (r2 < cutoff2) {
            float inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
            force += d * (24 * inverse2 * inverse6 * (2 * inverse6 - 1));
        }
    }
    atoms[i].force = force;
}
