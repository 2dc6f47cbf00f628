/* The args of compute dispatches, which come as render stages. */
#pragma once

#include "pipeline/decode/packet.h"
#include "proto/gpu.pb-c.h"

void put_launch_args(struct packet *packet, const Pb__ComputeLaunch *launch, struct buffer *args);
