# The programs of docs/recipes.md.
CFLAGS = -O2 -g -pthread

all: words proxy bank greet

# Two versions of one program, for the gate.
old-words: BUCKETS = 65536
new-words: BUCKETS = 1024
old-words new-words: words.c
	$(CC) $(CFLAGS) -DBUCKETS=$(BUCKETS) -o $@ $<

slow_requests: ../slow_requests.c
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs stackbeat) \
	    -Wl,-rpath,$$(pkg-config --variable=libdir stackbeat)
