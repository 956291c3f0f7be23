__global__ void gather(matog::Array<Item> auto items, const unsigned* order, float* totals) {
    auto i = matog::index();
    if (i >= items.size()) return;
    auto item = items[order[i]];
    for (int part = 0; part < 7; ++part) totals[i] += item.weight * item.parts[part];
}
