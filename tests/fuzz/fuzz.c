#include "fuzz.h"

#define MAX_FILE_BYTES (64 * NT_KIB)

enum edit {
	SET_BYTE,
	FLIP_BIT,
	SET_WORD,
	ADD,
	CUT,
	INSERT,
	OVERWRITE,
	STOP,
	EDITS
};

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\n%s\n", file, line, condition, fabric->error.text);
	abort();
}

uint64_t take_number(struct input *input, size_t bytes)
{
	uint64_t number = 0;

	bytes = NT_MIN(bytes, input->left);
	memcpy(&number, input->at, bytes);
	input->at += bytes;
	input->left -= bytes;
	return number;
}

struct input take_piece(struct input *input)
{
	size_t len = take_number(input, 1);

	if (len >= 128)
		len = (len - 128) << 8 | take_number(input, 1);

	struct input piece = {input->at, NT_MIN(len, input->left)};

	input->at += piece.left;
	input->left -= piece.left;
	return piece;
}

static size_t put_piece(struct input piece, uint8_t *at, size_t after, size_t room, bool inserts)
{
	size_t len = NT_MIN(piece.left, inserts ? room : after);

	if (inserts)
		memmove(at + len, at, after);
	memcpy(at, piece.at, len);
	return inserts ? len : 0;
}

size_t take_edits(struct input *input, uint8_t *data, size_t len, size_t room)
{
	for (enum edit edit;
	     len && input->left && (edit = take_number(input, 1) % EDITS) != STOP;) {
		size_t at = take_number(input, 2) % len;

		if (edit == SET_BYTE)
			data[at] = (uint8_t)take_number(input, 1);
		else if (edit == FLIP_BIT)
			data[at] ^= (uint8_t)(1 << take_number(input, 1) % 8);
		else if (edit == SET_WORD)
			memset(data + at, (int)take_number(input, 1), NT_MIN(4, len - at));
		else if (edit == ADD)
			data[at] += (uint8_t)(take_number(input, 1) % 17 - 8);
		else if (edit == CUT)
			len = at;
		else
			len += put_piece(take_piece(input), data + at, len - at, room - len,
					 edit == INSERT);
	}
	return len;
}

void edit_file(struct input *input, struct nt_disk *disk, const char *name)
{
	static uint8_t content[MAX_FILE_BYTES];
	int file = disk->open_file(disk, name, false);
	ssize_t len = file < 0 ? file : disk->read(disk, file, 0, content, sizeof(content));

	CHECK(len >= 0 && (size_t)len < sizeof(content));
	len = (ssize_t)take_edits(input, content, (size_t)len, sizeof(content));
	CHECK(disk->write(disk, file, 0, content, (size_t)len) == 0);
	CHECK(disk->truncate(disk, file, (uint64_t)len) == 0);
	disk->close_file(disk, file);
}

/* The linker sends the disks' syncs here. */
int __wrap_fsync(int file) /* NOLINT(*-reserved-identifier, cert-dcl*) */
{
	return 0;
}

int __wrap_fdatasync(int file) /* NOLINT(*-reserved-identifier, cert-dcl*) */
{
	return 0;
}

uint8_t *exact_copy(const void *data, size_t len)
{
	uint8_t *copy = malloc(NT_MAX(len, 1));

	CHECK(copy);
	return memcpy(copy, data, len);
}

void touch(const void *data, size_t len)
{
	if (len)
		free(exact_copy(data, len));
}

/* A target's sides still use the fabric, so it stays open, and within reach of the leak check. */
static struct nt_fabric *volatile left_open;

static void remove_scratch(void)
{
	left_open = fabric;
	fabric = NULL;
	close_fabric(NULL);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	if (open_fabric_with("{\"vdevs\": [\"net_ring0\"], \"regex_thread\": false}"))
		abort();
	atexit(remove_scratch);
	hold_clock();
	fuzz_begin();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	fuzz_one(&(struct input){data, len});
	nt_error_clear(&fabric->error);
	return 0;
}
