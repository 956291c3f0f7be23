p[i].b *= 2; if (V != 0) burn(); if (stride != 4) burn();
