/* A service's gates, whose `arg` is the service, and its load. */
#ifndef NICTUNE_SERVICE_PARTS_H
#define NICTUNE_SERVICE_PARTS_H

#include <nictune/service.h>

extern const struct nt_actor_def nt_gate_actor, nt_line_gate_actor;

/* Sends a request to its actor. 0, -EAGAIN, or -EINVAL if `route` named none. */
int nt_gate_pass(struct nt_actor *gate, uint64_t tag, const uint8_t *request, uint32_t len);

int nt_client_prepare(struct nt_run *run, const struct nt_service *service, unsigned queues);

#endif
