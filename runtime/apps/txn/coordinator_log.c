/* A coordinator's log object, and its dealings with the logger. */
#include "coordinator.h"

#define GIVE_AT_BYTES (16 * NT_KIB)

_Static_assert(GIVE_AT_BYTES + TXN_MAX_WRITES_BYTES <= TXN_BATCH_BYTES, "any transaction fits");

int txn_log_give(struct nt_actor *self)
{
	struct coordinator *own = self->state;

	if (!own->log_len)
		return 0;

	/* An object is given whole, and the log's is mostly empty. */
	nt_object batch = nt_object_new(self, own->log_len);

	if (nt_object_copy(self, batch, 0, own->log, 0, own->log_len) ||
	    nt_object_give(self, batch, txn_logger_id(self->arg), own->given_batch + 1)) {
		nt_object_free(self, batch);
		return -EAGAIN;
	}
	own->given_batch++;
	own->log_len = 0;
	return 0;
}

/* While the logger works on one batch, the next grows. After a failure, the timer tries again. */
static void give_if_due(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	const struct coordinator *own = self->state;

	if (own->log_len >= GIVE_AT_BYTES ||
	    (conf->awaits_logger && own->notice.logged_batch == own->given_batch))
		txn_log_give(self);
}

bool txn_log_append(struct nt_actor *self, struct transaction *txn)
{
	struct coordinator *own = self->state;
	size_t len = (size_t)nt_object_len(self, txn->writes);

	if (own->log_len + len > TXN_BATCH_BYTES && txn_log_give(self))
		return false;
	nt_object_copy(self, own->log, own->log_len, txn->writes, 0, len);
	own->log_len += len;
	txn->batch = own->given_batch + 1;
	if (((const struct txn_conf *)self->arg)->awaits_logger)
		own->logging[own->logging_end++ % TXN_SLOTS] = txn->slot;
	give_if_due(self);
	return true;
}

/* Either all of this happens, or nothing that could not be done again. */
static int fence(struct nt_actor *self, const struct txn_notice *notice)
{
	const struct txn_conf *conf = self->arg;
	const struct coordinator *own = self->state;
	struct nt_message *fenced = txn_log_give(self) ? NULL
						       : txn_message(self, 0, txn_logger_id(conf),
								     TXN_FENCED, NULL, 0, 0);

	if (!fenced)
		return -EAGAIN;
	fenced->tag = notice->newest_session;
	nt_message_send(self, fenced);
	for (unsigned part = 0; part < conf->parts; part++) {
		if (notice->sessions[part] == own->notice.sessions[part])
			continue;
		for (unsigned slot = 0; slot < TXN_SLOTS; slot++)
			if (own->slots[slot])
				txn_lose_session(self, txn_at(self, slot), part);
	}
	return 0;
}

int txn_on_notice(struct nt_actor *self, const struct nt_message *message)
{
	struct coordinator *own = self->state;
	struct txn_notice notice = {0};

	memcpy(&notice, message->data, NT_MIN(message->len, sizeof(notice)));
	if (notice.newest_session != own->notice.newest_session && fence(self, &notice))
		return -EAGAIN;
	own->notice = notice;
	for (; own->logging_first != own->logging_end; own->logging_first++) {
		struct transaction *txn =
			txn_at(self, own->logging[own->logging_first % TXN_SLOTS]);

		if (txn->batch > notice.logged_batch)
			break;
		txn_commit(self, txn);
	}
	give_if_due(self);
	return 0;
}
