/* A capture to read and one to write: libpcap, over the fabric's files. */
#ifndef NICTUNE_CAPTURE_FILES_H
#define NICTUNE_CAPTURE_FILES_H

#include <pcap/pcap.h>

#include "link.h"

#include <nictune/run.h>

struct capture_files {
	struct nt_fabric *fabric;
	struct nt_file *in, *out;
	pcap_t *reader, *format;
	pcap_dumper_t *writer; /* NULL without an output */
	const struct link *link;
	uint32_t magic; /* the input's first bytes */
	bool has_nanoseconds;
	uint64_t frames;		  /* read so far */
	char flaw[PCAP_ERRBUF_SIZE + 64]; /* why the input cannot be read any further, or empty */
};

/* Opens the task's `pcap_in` and any `pcap_out` in zeroed `files`. A `flaw` is no failure. */
int files_open(struct capture_files *files, struct nt_run *run, bool keeps_link);

/* The next frame, with nanoseconds in `tv_usec`. False at the end, or with a `flaw`. */
bool files_read(struct capture_files *files, struct pcap_pkthdr *header, const uint8_t **frame);

int files_write(struct capture_files *files, struct pcap_pkthdr header, const uint8_t *frame);

/* Only now does the output appear. */
int files_commit(struct capture_files *files);

#endif
