#include "web/rates.h"

#include "core/time.h"

enum {
    SAMPLES = 5
};

struct sample {
    uint64_t generation, records, emitted, latency_us, latency_samples;
    int64_t at_ms;
};

/* Newest first. */
struct recent {
    struct sample samples[SAMPLES];
};

struct rates {
    const struct run *run;
    struct recent *tasks;
};

struct rates *rates_new(const struct run *run) {
    struct rates *rates = g_new(struct rates, 1);
    *rates = (struct rates){run, g_new0(struct recent, run->topology->task_count)};
    return rates;
}

void rates_free(struct rates *rates) {
    g_free(rates->tasks);
    g_free(rates);
}

void rates_sample(struct rates *rates) {
    for (unsigned task = 0; task < rates->run->topology->task_count; task++) {
        struct sample *samples = rates->tasks[task].samples;
        struct task_status status = board_read(rates->run->board, task);
        bool is_spout =
            component_is_spout(topology_node_of_task(rates->run->topology, task)->component);
        memmove(samples + 1, samples, (SAMPLES - 1) * sizeof *samples);
        samples[0] = (struct sample){
            status.generation,      is_spout ? status.account.received : status.consumed,
            status.emitted,         status.latency_us,
            status.latency_samples, clock_steady_ms()};
    }
}

struct task_rates rates_of(const struct rates *rates, unsigned task) {
    const struct sample *new = rates->tasks[task].samples, *old = new;
    /* Counters go back at a restart. */
    while (old + 1 < new + SAMPLES &&
           old[1].at_ms &&old[1].generation == new->generation &&old[1].records <= old->records)
        old++;
    uint64_t batches = new->latency_samples - old->latency_samples;
    double seconds = (double)MAX(new->at_ms - old->at_ms, 1) / SECOND_MS;
    return (struct task_rates){(double)(new->records - old->records) / seconds,
                               (double)(new->emitted - MIN(old->emitted, new->emitted)) / seconds,
                               (double)(new->latency_us - old->latency_us) / 1000 /
                                   (double)MAX(batches, 1)};
}
