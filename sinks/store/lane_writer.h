/* Stores a batch. Facts are sorted into their lane's blocks: late ones are merged into the block
 * that covers their time, and a few at the end into the last block, so that blocks end up large
 * however the facts were paced. */
#pragma once

#include "sinks/store/block.h"
#include "sinks/store/txn.h"

/* Scratch space. A zeroed struct is ready. */
struct lane_writer {
	struct packer packer;
	struct block_reader reader;
	struct buffer order, sorted, old, merged, packed;
};

/* Facts before `horizon` become a loss. If the transaction fails, the batch can be written again.
 */
void write_batch(struct lane_writer *writer, struct txn *txn, uint32_t session, int64_t horizon,
                 struct batch *batch);
void lane_writer_done(struct lane_writer *writer);
