// As in Fortran, x comes first, although it is the index that neighbouring threads differ in.
__global__ void diffuse(matog::Array<float, 3> auto from, matog::Array<float, 3> auto to, float rate) {
    auto x = matog::index() + 1, y = matog::index_y() + 1, z = matog::index_z() + 1;
    if (x + 1 >= from.extent(0) || y + 1 >= from.extent(1) || z + 1 >= from.extent(2)) return;
    float around = from(x - 1, y, z) + from(x + 1, y, z) + from(x, y - 1, z) + from(x, y + 1, z) +
                   from(x, y, z - 1) + from(x, y, z + 1);
    to(x, y, z) = from(x, y, z) + rate * (around - 6 * from(x, y, z));
}
