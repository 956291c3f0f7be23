// Gathers four fields of nodes that lie all over memory.
__global__ void aim(matog::Array<Node> auto nodes, matog::Array<unsigned, 2> auto edges) {
    auto i = matog::index();
    if (i >= nodes.size()) return;
    float sum[3] = {}, total = 0;
    for (int k = 0; k < 4; ++k) {
        auto other = nodes[edges(k, i)];
        for (int d = 0; d < 3; ++d) sum[d] += other.weight * other.pos[d];
        total += other.weight;
    }
    for (int d = 0; d < 3; ++d) nodes[i].goal[d] = sum[d] / total;
}

// Streams over six fields.
__global__ void approach(matog::Array<Node> auto nodes, float rate) {
    auto i = matog::index();
    if (i >= nodes.size()) return;
    for (int d = 0; d < 3; ++d) nodes[i].pos[d] += rate * (nodes[i].goal[d] - nodes[i].pos[d]);
}
