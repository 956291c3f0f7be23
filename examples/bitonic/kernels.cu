// One pass of a bitonic sort: each thread orders two rows that are `distance` apart.
__global__ void pass(matog::Array<Row> auto rows, unsigned run, unsigned distance) {
    auto pair = matog::index();
    if (2 * pair >= rows.size()) return;
    auto first = 2 * pair - (pair & (distance - 1));
    auto a = rows[first], b = rows[first + distance];
    bool descends = (1ull * a.key << 32 | a.stamp) > (1ull * b.key << 32 | b.stamp);
    if (descends == ((first & run) == 0)) matog::swap(a, b);
}
