// One level of a breadth-first search. Whoever claims a vertex flags it.

__kernel void bfs_expand(__global int *level, __global uchar *frontier, __global uchar *reached,
                         __global const uchar *visited, __global const int *first_edge,
                         __global const int *target, int depth, int n)
{
    int v = get_global_id(0);
    if (v >= n || !frontier[v])
        return;
    frontier[v] = 0;
    for (int e = first_edge[v]; e < first_edge[v + 1]; e++) {
        int w = target[e];
        if (!visited[w] && atomic_cmpxchg(&level[w], -1, depth) == -1)
            reached[w] = 1;
    }
}

__kernel void bfs_advance(__global uchar *frontier, __global uchar *reached,
                          __global uchar *visited, __global int *found, int n)
{
    int v = get_global_id(0);
    if (v < n && reached[v]) {
        frontier[v] = visited[v] = 1;
        reached[v] = 0;
        atomic_inc(found);
    }
}
