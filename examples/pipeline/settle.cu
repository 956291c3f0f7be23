// Each grain falls for some time, and bounces off the floor.
__global__ void settle(matog::Array<Grain> auto grains, int steps) {
    auto i = matog::index();
    if (i >= grains.size()) return;
    int height = grains[i].height, speed = grains[i].speed;
    for (int step = 0; step < steps; ++step) {
        speed -= 1;
        height += speed;
        if (height < 0) {
            height = -height;
            speed = -speed / 2;
        }
    }
    grains[i].height = height;
    grains[i].speed = speed;
}
