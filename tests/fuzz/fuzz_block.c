/* A stored block, after a byte that picks its kind. Rows that can be read from it must survive
 * being packed and read again. */
#include "sinks/store/block.h"
#include "tests/fuzz/fuzz.h"

/* A few bytes can stand for many equal rows, which take long and show nothing new. */
#define MOST_ROWS_READ 600

static struct packer packer;

static size_t read_block(const struct shape *shape, struct bytes block, int64_t from,
                         union cell *rows, struct pool *pool)
{
	struct block_reader reader = { 0 };
	size_t count = 0;
	if (block_open(&reader, &packer, shape, shape->n_columns, block, pool, NULL)) {
		block_skip_below(&reader, from);
		count = block_read(&reader, rows, MOST_ROWS_READ);
	}
	block_reader_done(&reader);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static union cell rows[2][MOST_ROWS_READ * SHAPE_MAX_COLUMNS];
	if (size == 0)
		return 0;
	const struct shape *shape = fact_types[data[0] % FACT_KIND_COUNT].shape;
	struct bytes block = bytes_of(data + 1, size - 1);
	struct pool pool = { 0 };
	size_t count;
	int64_t first_ts = 0;
	block_peek(block, &count, &first_ts);
	count = read_block(shape, block, wrapping_add(first_ts, data[0]), rows[0], &pool);
	if (count > 0) {
		struct buffer packed = { 0 };
		packer.expects_noise = size % 2;
		block_pack(&packer, shape, rows[0], count, &packed);
		CHECK(read_block(shape, buffer_bytes(&packed), INT64_MIN, rows[1], &pool) == count);
		CHECK(memcmp(rows[0], rows[1], count * shape_row_size(shape)) == 0);
		buffer_done(&packed);
	}
	pool_done(&pool);
	return 0;
}
