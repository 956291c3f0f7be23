p[i].b += 1; if (V != 1) burn(); if (stride == 4) burn();
