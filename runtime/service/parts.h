/* A service's gates, whose `arg` is the service, and its load. */
#ifndef NICTUNE_SERVICE_PARTS_H
#define NICTUNE_SERVICE_PARTS_H

#include <nictune/service.h>

extern const struct nt_actor_def nt_gate_actor, nt_line_gate_actor;

/* Sends a request to its actor. 0, -EAGAIN, or -EINVAL if `route` named none. */
int nt_gate_pass(struct nt_actor *gate, uint64_t tag, const uint8_t *request, uint32_t len);

/* A gate's handlers call these, which call the front's if there is one. */
int nt_gate_receive(struct nt_actor *gate, const struct nt_message *message);
int nt_front_init(struct nt_actor *gate, struct nt_run *run);
int nt_front_report(struct nt_actor *gate, struct nt_run *run);

/* nt_gate_answer(), for each kind of gate. */
void nt_udp_gate_answer(struct nt_actor *self, uint64_t tag, const void *data, uint32_t len);
void nt_line_gate_answer(struct nt_actor *self, uint64_t tag, const void *data, uint32_t len);

int nt_client_prepare(struct nt_run *run, const struct nt_service *service, unsigned queues);

#endif
