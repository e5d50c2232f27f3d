#include <string.h>

#include "credit.h"

#define LOOK_NS (5 * NT_US) /* nobody tells a simulated bridge that a message was freed */

static uint64_t window(unsigned class)
{
	return NT_MIN(nt_class_count(class), NT_MAILBOX_LIMIT);
}

int nt_credits_open(struct credits *credits, struct side *side)
{
	int err = 0;

	credits->accounts = nt_run_alloc(side->run, NT_MEMORY_PLAIN,
					 side->actor_count * sizeof(*credits->accounts));
	if (!credits->accounts)
		return -ENOMEM;
	for (unsigned id = 0; !err && id < side->manager->id; id++) {
		credits->accounts[id].pool.counts = true;
		if (side->actors[id].place == HERE || side->actors[id].def->movable)
			err = nt_pool_open(side->run, &credits->accounts[id].pool, id);
	}
	return err;
}

bool nt_credit_allows(const struct credits *credits, const struct actor *actor, uint32_t len)
{
	const struct account *account = &credits->accounts[actor->id];
	unsigned class = nt_size_class(len);

	return account->sent[class] - account->repaid[class] < window(class);
}

void nt_credit_spend(struct credits *credits, const struct actor *actor, uint32_t len)
{
	credits->accounts[actor->id].sent[nt_size_class(len)]++;
}

static bool is_indebted(const struct account *account, unsigned class)
{
	return account->received[class] - account->granted[class] >= window(class) / 2;
}

struct nt_message *nt_credit_redeem(struct credits *credits, const struct actor *actor,
				    uint32_t len)
{
	struct account *account = &credits->accounts[actor->id];
	unsigned class = nt_size_class(len);
	bool was_indebted = is_indebted(account, class);

	account->received[class]++;
	if (!was_indebted && is_indebted(account, class))
		actor_set_add(&credits->indebted, actor->id);
	return nt_pool_take(&account->pool, len);
}

/* A quarter of a window is worth a notice. */
static bool write_notice(struct credits *credits, unsigned id)
{
	struct account *account = &credits->accounts[id];
	const struct nt_message header = {(uint16_t)id, .len = sizeof(struct grant),
					  .kind = CREDIT};
	bool is_worth = false, still_owes = false;

	for (unsigned i = 0; i < SIZE_CLASSES; i++) {
		nt_pool_reclaim(&account->pool, i);
		is_worth |=
			account->pool.classes[i].reclaimed - account->granted[i] >= window(i) / 4;
	}
	for (unsigned i = 0; i < SIZE_CLASSES; i++) {
		account->granted[i] =
			is_worth ? account->pool.classes[i].reclaimed : account->granted[i];
		still_owes |= is_indebted(account, i);
	}
	if (still_owes)
		actor_set_add(&credits->indebted, id);
	memcpy(mempcpy(credits->notice, &header, sizeof(header)), account->granted,
	       sizeof(struct grant));
	return is_worth;
}

int nt_credits_grant(struct credits *credits, struct side *side, struct nt_channel *channel)
{
	int count = 0;

	for (unsigned id = 0;; id++) {
		if (credits->is_sending) {
			if (nt_channel_send(channel, credits->notice, sizeof(credits->notice)))
				return count;
			count++;
		}
		credits->is_sending = false;
		if ((id = nt_actor_set_take(&credits->indebted, id)) == ALL_ACTORS)
			return count;
		credits->is_sending = write_notice(credits, id);
		nt_wake_at(side->fabric, nt_now_ns(side->fabric) + LOOK_NS);
	}
}

bool nt_credits_hear(struct credits *credits, struct side *side, const struct nt_fragment *notice)
{
	struct nt_message header;

	memcpy(&header, notice->data, sizeof(header));
	if (notice->len != sizeof(credits->notice) || notice->total != notice->len ||
	    header.to >= side->actor_count)
		return false;
	memcpy(credits->accounts[header.to].repaid, notice->data + sizeof(header),
	       sizeof(struct grant));
	actor_set_add(&side->outgoing, header.to);
	return true;
}
