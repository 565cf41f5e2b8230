/* Jobs that wait for their turn. A job's struct starts with its link. */
#ifndef VIEWSERVER_QUEUE_H
#define VIEWSERVER_QUEUE_H

#include <stddef.h>

typedef struct queue_link {
    struct queue_link *next;
} queue_link;

/* Zero is empty. */
typedef struct queue {
    queue_link *first, *last;
    size_t length;
} queue;

static inline void queue_push(queue *self, queue_link *job) {
    job->next = NULL;
    *(self->first ? &self->last->next : &self->first) = job;
    self->last = job;
    self->length++;
}

/* Returns the oldest job, or NULL. */
static inline void *queue_pop(queue *self) {
    queue_link *job = self->first;
    if (job) {
        self->first = job->next;
        self->length--;
    }
    return job;
}

/* `job` must be in the queue. */
static inline void queue_remove(queue *self, queue_link *job) {
    queue_link **place = &self->first, *before = NULL;
    for (; *place != job; place = &before->next)
        before = *place;
    *place = job->next;
    if (self->last == job)
        self->last = before;
    self->length--;
}

#endif
