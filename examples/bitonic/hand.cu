#include "hand.h"

struct RECORD(16) Rows {
    unsigned key COLUMN(COUNT), stamp COLUMN(COUNT);
    float values[6] COLUMN(COUNT);
};

__global__ void pass(matog::Array<Row> auto rows_, unsigned run, unsigned distance) {
    Rows* __restrict__ rows = RAW(rows_);
    const long long pair = matog::index();
    if (2 * pair >= rows_.size()) return;
    const unsigned a = 2 * pair - (pair & (distance - 1)), b = a + distance;
    bool descends = (1ull * AT(rows, a, key) << 32 | AT(rows, a, stamp)) > (1ull * AT(rows, b, key) << 32 | AT(rows, b, stamp));
    if (descends != ((a & run) == 0)) return;
#if AOS
    const Rows first = rows[a], second = rows[b];
    rows[a] = second, rows[b] = first;
#else
    auto exchange = [](auto& x, auto& y) { auto kept = x; x = y, y = kept; };
    exchange(AT(rows, a, key), AT(rows, b, key));
    exchange(AT(rows, a, stamp), AT(rows, b, stamp));
    for (int c = 0; c < 6; ++c) exchange(AT(rows, a, values[c]), AT(rows, b, values[c]));
#endif
}
