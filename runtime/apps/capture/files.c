#include <byteswap.h>
#include <stdio.h>

#include "carrier.h"
#include "files.h"
#include "frame.h"

#define MICROSECOND_MAGIC 0xa1b2c3d4

static ssize_t read_input(void *cookie, char *data, size_t len)
{
	struct capture_files *files = cookie;
	ssize_t got = nt_file_read(files->fabric, files->in, data, len);

	if (!files->magic && got >= (ssize_t)sizeof(files->magic))
		memcpy(&files->magic, data, sizeof(files->magic));
	return got < 0 ? -1 : got;
}

static ssize_t write_output(void *cookie, const char *data, size_t len)
{
	struct capture_files *files = cookie;

	return nt_file_write(files->fabric, files->out, data, len) ? 0 : (ssize_t)len;
}

static void release(void *arg)
{
	struct capture_files *files = arg;

	if (files->writer)
		pcap_dump_close(files->writer);
	if (files->format)
		pcap_close(files->format);
	if (files->reader)
		pcap_close(files->reader);
	if (files->out)
		nt_file_close(files->fabric, files->out);
	nt_file_close(files->fabric, files->in);
}

static int open_reader(struct capture_files *files)
{
	FILE *stream = fopencookie(files, "r", (cookie_io_functions_t){.read = read_input});
	char why[PCAP_ERRBUF_SIZE];

	if (!stream)
		return -ENOMEM;
	files->reader =
		pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, why);
	if (!files->reader) {
		snprintf(files->flaw, sizeof(files->flaw), "it is no pcap or pcapng file: %s", why);
		fclose(stream);
		return 0;
	}

	int type = pcap_datalink(files->reader);
	const char *name = pcap_datalink_val_to_description(type);

	files->has_nanoseconds =
		files->magic != MICROSECOND_MAGIC && files->magic != bswap_32(MICROSECOND_MAGIC);
	files->link = link_find(type);
	if (!files->link)
		snprintf(files->flaw, sizeof(files->flaw),
			 "its link type is %d (%s), and only " LINK_NAMES " are read", type,
			 name ? name : "unknown");
	return 0;
}

static int open_writer(struct capture_files *files, const char *path, bool keeps_link)
{
	int err = nt_file_create(files->fabric, path, &files->out);

	if (err)
		return err;
	files->format = pcap_open_dead_with_tstamp_precision(
		keeps_link ? files->link->type : DLT_EN10MB,
		keeps_link ? pcap_snapshot(files->reader) : (int)CARRIER_MAX_FRAME_BYTES,
		files->has_nanoseconds ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO);

	FILE *stream = files->format ? fopencookie(files, "w",
						   (cookie_io_functions_t){.write = write_output})
				     : NULL;

	files->writer = stream ? pcap_dump_fopen(files->format, stream) : NULL;
	return files->writer ? 0 : nt_fail(&files->fabric->error, -EIO, "cannot write %s", path);
}

int files_open(struct capture_files *files, struct nt_run *run, bool keeps_link)
{
	const char *output = nt_run_text(run, "pcap_out");
	int err = nt_file_open(run->fabric, nt_run_text(run, "pcap_in"), &files->in);

	files->fabric = run->fabric;
	if (!err)
		err = nt_run_defer(run, release, files);
	if (!err)
		err = open_reader(files);
	return err || files->flaw[0] || !output ? err : open_writer(files, output, keeps_link);
}

bool files_read(struct capture_files *files, struct pcap_pkthdr *header, const uint8_t **frame)
{
	struct pcap_pkthdr *next;
	int status = files->flaw[0] ? PCAP_ERROR_BREAK : pcap_next_ex(files->reader, &next, frame);

	if (status == PCAP_ERROR_BREAK)
		return false;
	files->frames++;
	if (status == 1 && next->caplen <= CARRIER_MAX_FRAME_BYTES - FRAME_ETHER_BYTES) {
		*header = *next;
		return true;
	}
	snprintf(files->flaw, sizeof(files->flaw), "frame %llu: %s",
		 (unsigned long long)files->frames,
		 status == 1 ? "it is over the limit of 262130 bytes" : pcap_geterr(files->reader));
	return false;
}

/* The stream's own write has left the message. */
int files_write(struct capture_files *files, struct pcap_pkthdr header, const uint8_t *frame)
{
	if (!files->writer)
		return 0;
	if (!files->has_nanoseconds)
		header.ts.tv_usec /= (suseconds_t)NT_US;
	pcap_dump((u_char *)files->writer, &header, frame);
	return ferror(pcap_dump_file(files->writer)) ? -EIO : 0;
}

int files_commit(struct capture_files *files)
{
	if (!files->writer)
		return 0;
	return pcap_dump_flush(files->writer) ? -EIO : nt_file_commit(files->fabric, files->out);
}
