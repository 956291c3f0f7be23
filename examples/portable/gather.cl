__kernel void gather(matog_array(Item) items, __global const uint* order, __global float* totals) {
    long i = get_global_id(0);
    if (i >= items.size) return;
    for (int part = 0; part < 7; ++part) totals[i] += *items_weight(items, order[i]) * *items_parts(items, order[i], part);
}
