/* expected_frame_timeline_slice and actual_frame_timeline_slice. */
#include <stdlib.h>

#include "pipeline/views/frames.h"

/* clang-format off */
#define OPEN_FRAME_COLUMNS(X) \
	X(INT, machine) X(INT, cookie, .coding = DELTA) \
	X(INT, table) X(INT, row) X(INT, ts) X(INT, track_key) \
	X(INT, upid) X(TEXT, layer) X(INT, jank) X(INT, flags) \
	X(INT, token) /* NULL unless it is an actual surface frame */
SHAPE(open_frame, OPEN_FRAME_COLUMNS, 2);

#define EXPECTED_TOKEN_COLUMNS(X) X(INT, upid) X(INT, token, .coding = DELTA) X(INT, second, .coding = DELTA)
SHAPE(expected_token, EXPECTED_TOKEN_COLUMNS, 2);
/* clang-format on */

enum jank {
	JANK_NONE = 1,
	JANK_SF_SCHEDULING = 2,
	JANK_PREDICTION_ERROR = 4,
	JANK_DISPLAY_HAL = 8,
	JANK_SF_CPU = 16,
	JANK_SF_GPU = 32,
	JANK_APP_DEADLINE = 64,
	JANK_BUFFER_STUFFING = 128,
	JANK_UNKNOWN = 256,
	JANK_SF_STUFFING = 512,
	JANK_DROPPED = 1024,
	JANK_NON_ANIMATING = 2048,
	JANK_APP_JITTER = 4096,
	JANK_DISPLAY_OFF = 8192,
	JANK_MODE_CHANGE = 16384,
	JANK_POWER_MODE_CHANGE = 32768,
	JANK_OF_APP = JANK_APP_DEADLINE | JANK_UNKNOWN | JANK_APP_JITTER,
	JANK_OF_DISPLAY = JANK_SF_SCHEDULING | JANK_PREDICTION_ERROR | JANK_DISPLAY_HAL |
	                  JANK_SF_CPU | JANK_SF_GPU,
};

#define PRESENT_DROPPED 4

const struct text *spell_jank(struct pool *pool, int64_t jank)
{
	static const struct {
		enum jank bit;
		const char *name;
	} reasons[] = {
		{ JANK_SF_SCHEDULING, "SurfaceFlinger Scheduling" },
		{ JANK_PREDICTION_ERROR, "Prediction Error" },
		{ JANK_DISPLAY_HAL, "Display HAL" },
		{ JANK_SF_CPU, "SurfaceFlinger CPU Deadline Missed" },
		{ JANK_SF_GPU, "SurfaceFlinger GPU Deadline Missed" },
		{ JANK_APP_DEADLINE, "App Deadline Missed" },
		{ JANK_APP_JITTER, "App Resynced Jitter" },
		{ JANK_BUFFER_STUFFING, "Buffer Stuffing" },
		{ JANK_UNKNOWN, "Unknown Jank" },
		{ JANK_SF_STUFFING, "SurfaceFlinger Stuffing" },
		{ JANK_DROPPED, "Dropped Frame" },
		{ JANK_NON_ANIMATING, "Non Animating" },
		{ JANK_DISPLAY_OFF, "Display not ON" },
		{ JANK_MODE_CHANGE, "ModeChange in progress" },
		{ JANK_POWER_MODE_CHANGE, "PowerModeChange in progress" },
	};
	if (jank == 0 || jank == JANK_NONE)
		return jank ? TEXT("None") : TEXT("Unspecified");
	struct buffer list = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (jank & reasons[i].bit)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", reasons[i].name);
	const struct text *text = pool_add(pool, buffer_bytes(&list));
	buffer_done(&list);
	return text;
}

static const struct text *jank_tag(const struct timeline_fact *fact)
{
	int64_t jank = fact->jank_type;
	bool is_surface = fact->surface_token != NULL_INT;
	if (jank == 0)
		return TEXT("Unspecified");
	if (jank & (is_surface ? JANK_OF_APP : JANK_OF_DISPLAY))
		return TEXT("Self Jank");
	if (jank & JANK_OF_DISPLAY)
		return TEXT("Other Jank");
	if (is_surface && jank == JANK_BUFFER_STUFFING)
		return TEXT("Buffer Stuffing");
	if (jank == JANK_SF_STUFFING)
		return TEXT("SurfaceFlinger Stuffing");
	if (is_surface ? fact->present_type == PRESENT_DROPPED : jank == JANK_DROPPED)
		return TEXT("Dropped Frame");
	if (jank == JANK_NON_ANIMATING || jank == JANK_DISPLAY_OFF ||
	    jank == JANK_POWER_MODE_CHANGE)
		return TEXT("Non-perceivable Jank");
	return TEXT("No Jank");
}

static unsigned surface_frame_flags(const struct timeline_fact *fact)
{
	unsigned jank = fact->jank_type & JANK_OF_APP       ? FRAME_SELF_JANK
	                : fact->jank_type & JANK_OF_DISPLAY ? FRAME_OTHER_JANK
	                                                    : 0;
	return jank | (fact->present_type == PRESENT_DROPPED ? FRAME_DROPPED : 0);
}

static void fill_outcome(struct fold *fold, const struct timeline_fact *fact,
                         struct actual_frame_row *row)
{
	static const struct text presents[] = {
		TEXT_LITERAL("Unspecified Present"), TEXT_LITERAL("On-time Present"),
		TEXT_LITERAL("Late Present"),        TEXT_LITERAL("Early Present"),
		TEXT_LITERAL("Dropped Frame"),       TEXT_LITERAL("Unknown Present"),
	};
	static const struct text predictions[] = {
		TEXT_LITERAL("Unspecified Prediction"),
		TEXT_LITERAL("Valid Prediction"),
		TEXT_LITERAL("Expired Prediction"),
		TEXT_LITERAL("Unknown Prediction"),
	};
	static const struct text severities[] = { TEXT_LITERAL("Unknown"), TEXT_LITERAL("None"),
		                                  TEXT_LITERAL("Partial"), TEXT_LITERAL("Full") };
	static const struct text answers[] = { TEXT_LITERAL("No"), TEXT_LITERAL("Yes") };
	int64_t severity = fact->jank_severity != NULL_INT ? fact->jank_severity
	                                                   : fact->jank_type == JANK_NONE;
	row->present_type = TEXT_AT(presents, fact->present_type, &presents[0]);
	row->on_time_finish = fact->on_time_finish;
	row->gpu_composition = fact->gpu_composition;
	row->jank_type = spell_jank(&fold->pool, fact->jank_type);
	row->jank_severity_type = TEXT_AT(severities, severity, &severities[0]);
	row->prediction_type = TEXT_AT(predictions, fact->prediction_type, &predictions[0]);
	row->jank_tag = jank_tag(fact);
	row->jank_score = fact->jank_score;
	if (fact->surface_token != NULL_INT)
		row->is_buffer = TEXT_AT(answers, fact->is_buffer, TEXT("Unspecified"));
}

static int64_t second_of(int64_t ts)
{
	return ts / 1000000000;
}

static bool is_forgotten(const struct expected_token *token, int64_t ts)
{
	return second_of(ts) - token->second > second_of(TOKEN_MEMORY_NS);
}

static bool is_repeat(struct fold *fold, int64_t upid, const struct timeline_fact *fact)
{
	struct map *tokens = fold_map(fold, LEDGER_EXPECTED_TOKENS);
	if (fact->type != TIMELINE_EXPECTED || fact->surface_token == NULL_INT)
		return false;
	const struct expected_token *seen = map_find(tokens, KEY(upid, fact->surface_token));
	bool repeats = seen && !is_forgotten(seen, fact->ts);
	map_put(tokens, &(struct expected_token){ upid, fact->surface_token, second_of(fact->ts) });
	return repeats;
}

void forget_old_tokens(struct fold *fold, uint32_t lane, const struct fact *last)
{
	(void)lane;
	struct map *ledger = fold_map(fold, LEDGER_EXPECTED_TOKENS);
	void **tokens = map_sorted(ledger);
	for (size_t i = ledger->count; i-- > 0;) {
		const struct expected_token *token = tokens[i];
		if (is_forgotten(token, last->ts))
			map_remove(ledger, KEY(token->upid, token->token));
	}
	free(tokens);
}

static struct track *free_track(struct fold *fold, uint32_t lane, int64_t upid,
                                const struct timeline_fact *fact)
{
	int64_t group = HASH_OF(TRACK_TIMELINE, upid, fact->type);
	int64_t index;
	struct track *track = track_free_in_group(fold, group, fact->ts, &index);
	if (track)
		return track;
	struct track_row row =
		fact->type == TIMELINE_ACTUAL
			? track_describe(lane_machine(lane), TEXT("android_actual_frame_timeline"),
	                                 TEXT("Actual Timeline"))
			: track_describe(lane_machine(lane),
	                                 TEXT("android_expected_frame_timeline"),
	                                 TEXT("Expected Timeline"));
	row._upid = upid;
	return track_add_to_group(fold, group, index, &row);
}

static void start_frame(struct fold *fold, uint32_t lane, const struct timeline_fact *fact)
{
	int64_t upid = fold_upid(fold, lane, fact->pid);
	struct open_frame frame = { lane_machine(lane), fact->cookie, .row = NO_ROW,
		                    .token = NULL_INT };
	if (fact->type == TIMELINE_ACTUAL) {
		frame.upid = upid;
		frame.layer = pool_add_text(&fold->pool, fact->layer);
		frame.jank = fact->jank_type;
		frame.flags = surface_frame_flags(fact);
		frame.token = fact->surface_token;
	}
	if (!is_repeat(fold, upid, fact)) {
		enum table_id table =
			fact->type == TIMELINE_ACTUAL ? TABLE_ACTUAL_FRAME : TABLE_EXPECTED_FRAME;
		struct track *track = free_track(fold, lane, upid, fact);
		fold_note_owner(fold, upid);
		track->depth = 1;
		track->top_end = INT64_MAX;
		frame.table = table;
		frame.row = fold_next_row(fold, table);
		frame.ts = fact->ts;
		frame.track_key = track->key;
		struct slice_row slice =
			open_slice(fold, track, fact_row_id(lane, fact, 0), fact->ts);
		if (fold_wants(fold, table))
			slice.name = pool_add_decimal(&fold->pool, fact->surface_token != NULL_INT
			                                                   ? fact->surface_token
			                                                   : fact->display_token);
		/* An actual frame's row starts like an expected one's. */
		struct expected_frame_row *row = fold_add_slice(fold, table, &slice);
		if (row) {
			row->display_frame_token = fact->display_token;
			row->surface_frame_token = fact->surface_token;
			row->upid = upid;
			row->layer_name = fact->layer;
		}
		if (row && table == TABLE_ACTUAL_FRAME)
			fill_outcome(fold, fact, (void *)row);
	}
	map_put(fold_map(fold, LEDGER_OPEN_FRAMES), &frame);
}

static void end_frame(struct fold *fold, uint32_t lane, const struct timeline_fact *fact)
{
	const int64_t *key = KEY(lane_machine(lane), fact->cookie);
	const struct open_frame *frame = ledger_find(fold, LEDGER_OPEN_FRAMES, key);
	if (!frame) {
		fold_count(fold, STAT_frame_timeline_unpaired_end_event);
		return;
	}
	if (frame->row != NO_ROW) {
		close_slice(fold, (enum table_id)frame->table, frame->row, frame->ts, fact->ts);
		struct track *track = ledger_get(fold, LEDGER_TRACKS, &frame->track_key);
		track->depth = 0;
	}
	if (frame->token != NULL_INT)
		tally_frame(fold,
		            &(struct frame){ fact->ts, FROM_TIMELINE, frame->machine, frame->upid,
		                             frame->layer, frame->jank, frame->flags, frame->token,
		                             fact->ts - frame->ts });
	ledger_remove(fold, LEDGER_OPEN_FRAMES, key);
}

void add_timeline_event(struct fold *fold, uint32_t lane, const struct timeline_fact *fact)
{
	if (fact->type == TIMELINE_END)
		end_frame(fold, lane, fact);
	else
		start_frame(fold, lane, fact);
}
