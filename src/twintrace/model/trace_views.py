"""What the viewer shows of a workload."""

from twintrace.model.views import View


class TraceView(View):
    pass
